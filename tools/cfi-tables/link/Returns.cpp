//===- Returns.cpp - The pairs of one binary, and its checks' first guesses ==//
// SPDX-License-Identifier: BSD-2-Clause
//
// The objects say which function leads into which, and the policy for calls
// which set holds which function. Pairs follow from the two. A module gets only
// its leads: the kernel pairs them when it loads the module.

#include "link/Returns.h"
#include "facts/Rules.h"
#include "link/Linked.h"
#include "link/Policy.h"
#include "rewrite/ReturnForms.h"
#include "solve/Boundary.h"
#include "solve/Solution.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

using namespace llvm;
using namespace llvm::object;
using namespace llvm::support::endian;

namespace cfi {

/// The policy's thunks and the run time join a program after its draft.
constexpr uint64_t GrowthPerSet = 512, GrowthOtherwise = 1 << 16;

static Node global(StringRef Symbol) {
  return Facts().function(Symbol, /*Local=*/false);
}

static void
forEachCodeSection(const Linked &File,
                   function_ref<void(ELFSectionRef, StringRef)> Visit) {
  for (ELFSectionRef Section : File.object().sections())
    if (Section.isText())
      Visit(Section,
            File.bytes().substr(Section.getOffset(), Section.getSize()));
}

static void forEachMarker(StringRef Code,
                          function_ref<void(Node, size_t At)> Visit) {
  std::string Blank = marker(0, /*Skipped=*/false);
  StringRef Start = StringRef(Blank).take_front(CFI_MARKER_LABEL);
  for (size_t At = Code.find(Start);
       At != StringRef::npos && Code.size() - At >= Blank.size();
       At = Code.find(Start, At + 1))
    if (Node Label = read64le(&Code.data()[At + CFI_MARKER_LABEL]);
        At >= 5 && uint8_t(Code[At - 5]) == CFI_CALL_OPCODE &&
        Label < ~Node(1)) // The two largest are DenseMap's own marks.
      Visit(Label, At);
}

/// The linker can give a function more names, as with --defsym and --wrap.
void Returns::addAliases(const Facts &All, const Linked &Draft) {
  std::map<uint64_t, Node> Defined;
  std::vector<std::pair<Node, uint64_t>> Others;
  for (const Function &F : All.Functions) {
    const Linked::Symbol *S = Draft.symbol(All.text(F.Symbol));
    if (F.Signature || F.Flags & (Function::Local | Function::Variable))
      continue;
    if (F.Flags & Function::Defined && S && S->Defined)
      Defined[S->FileOffset] = F.Id;
    else if (S && S->Defined && S->Code)
      Others.push_back({F.Id, S->FileOffset});
    if (Draft.symbol(("__wrap_" + All.text(F.Symbol)).str()))
      Leads.push_back({F.Id, global(("__wrap_" + All.text(F.Symbol)).str())});
    if (StringRef Real = All.text(F.Symbol); Real.consume_front("__real_"))
      Leads.push_back({F.Id, global(Real)});
  }
  for (auto [Id, Offset] : Others)
    if (auto It = Defined.find(Offset); It != Defined.end())
      Leads.push_back({Id, It->second});
}

void Returns::addStated(const Linked &Draft, const Rules &R) {
  for (const Rules::Resumption &Rule : R.Resumptions) {
    const Linked::Symbol *From = Draft.symbol(Rule.From),
                         *At = Draft.symbol(Rule.At);
    // The rules are shared, and this one may be about another binary's code.
    if ((!From || !From->Defined) && (!At || !At->Defined))
      continue;
    if (!From || !At || !At->Defined)
      fatal(Rule.Place + ": nothing is called '" +
            (From ? Rule.At : Rule.From) +
            "'; the source has changed under this rule");
    if (!Rule.Lands)
      Leads.push_back({global(Rule.At), global(Rule.From)});
    else if (!Draft.bytes()
                  .substr(At->FileOffset)
                  .starts_with(marker(global(Rule.From), /*Skipped=*/false)))
      fatal(Rule.Place + ": " + Rule.At + " is no longer a label in assembly");
  }
}

/// Those of some symbols that a file without checks refers to.
static StringSet<> namedOutside(ArrayRef<StringRef> Symbols,
                                Returns::Relink Ask) {
  std::string Arguments = "--trace-symbol=" + std::string(ReturnMiss) + "\n";
  for (StringRef Symbol : Symbols)
    Arguments += ("\"--trace-symbol=" + Symbol + "\"\n").str();
  std::string Trace = Ask(Arguments);

  StringSet<> Checked, Named;
  for (bool Second : {false, true})
    for (StringRef Line : split(Trace, '\n')) {
      auto [File, Symbol] = Line.rsplit(": reference to ");
      if (Symbol.empty())
        continue;
      if (!Second && Symbol == ReturnMiss)
        Checked.insert(File);
      else if (Second && !Checked.contains(File))
        Named.insert(Symbol);
    }
  return Named;
}

void Returns::addOutside(const Facts &All, const Linked &Draft, const Policy &P,
                         const Solution &Solved, const Rules &R, Relink Ask) {
  // The analysis does not follow what libraries do with our data, so they may
  // call any function whose address is taken.
  for (const Policy::Target &T : P.Targets)
    Leads.push_back({CFI_LABEL_CALLED_OUTSIDE, T.Id});
  Leads.push_back({CFI_LABEL_LENT_OUTSIDE, lentCode()});

  DenseSet<Node> Checked, Marked;
  forEachCodeSection(Draft, [&](ELFSectionRef, StringRef Code) {
    forEachMarker(Code, [&](Node Label, size_t) { Marked.insert(Label); });
    findChecks(Code,
               [&](size_t, ReturnForm, Node Own) { Checked.insert(Own); });
  });
  for (const cfi_lead &Lead : Leads) {
    Checked.insert(Lead.cl_from);
    Marked.insert(Lead.cl_to);
  }
  SmallVector<StringRef> Private;
  for (const auto &[Name, S] : Draft.symbols()) {
    Node Id = global(Name);
    if (!S.Code || Name.starts_with(ThunkPrefix))
      continue;
    if (!S.Defined || !Checked.contains(Id)) {
      if (Marked.contains(Id) && !R.Leaves.contains(Name))
        Leads.push_back({Id, CFI_LABEL_CALLS_OUTSIDE});
    } else if (S.Exported) {
      Leads.push_back({CFI_LABEL_CALLED_OUTSIDE, Id});
    } else {
      Private.push_back(Name);
    }
  }
  StringSet<> Named = namedOutside(Private, Ask);
  for (StringRef Name : Named.keys())
    Leads.push_back({CFI_LABEL_CALLED_OUTSIDE, global(Name)});
  for (const Policy::Set &Set : P.Sets)
    if (Set.Foreign)
      Leads.push_back({Set.Example->Callee, CFI_LABEL_CALLS_OUTSIDE});

  uint64_t Low = ~uint64_t(0), High = 0;
  for (ELFSectionRef Section : Draft.object().sections())
    if (Section.getFlags() & ELF::SHF_ALLOC) {
      Low = std::min(Low, Section.getAddress());
      if (Section.isText())
        High = std::max(High, Section.getAddress() + Section.getSize());
    }
  uint64_t Slots = 0;
  for (const Policy::Table &T : P.Tables)
    Slots += T.Members.size();
  Granules = alignTo((High - std::min(Low, High) + GrowthOtherwise +
                      P.Sets.size() * GrowthPerSet +
                      (Slots + P.Targets.size()) * sizeof(ELF::Elf64_Rela)) /
                         CFI_CHECKED_GRANULE,
                     64);
}

void Returns::solve(const Policy &P, const Solution &Solved) {
  std::vector<Node> Sets;
  for (const Policy::Set &Set : P.Sets)
    Sets.push_back(Set.Example->Callee);
  DenseSet<Node> Targets;
  for (const Policy::Target &T : P.Targets)
    Targets.insert(T.Id);
  cfi_return_sources From{
      Solved.flow(),
      Leads.data(),
      Leads.size(),
      Sets.data(),
      Sets.size(),
      [](void *Known, Node Id) {
        return static_cast<DenseSet<Node> *>(Known)->contains(Id);
      },
      &Targets};
  cfi_pair *Table = cfi_pairs_solve(&From);
  Pairs.assign(Table - 1, Table + cfi_pairs_slots(Table));
  cfi_flow_free(Table - 1);
}

/// Nothing is added to a program's sets, so those with the same members can
/// share a label. More first guesses are then right.
void Returns::shareLabels(const Policy &P) {
  std::map<std::pair<size_t, bool>, Node> First;
  for (const Policy::Set &Set : P.Sets) {
    Node Label = Set.Example->Callee;
    Standing[Label] =
        First.try_emplace({Set.Table, Set.Foreign}, Label).first->second;
  }
}

/// With no profile, the label with the most sites is taken to be the commonest.
void Returns::chooseLikeliest(const Facts &All, const Linked &Draft,
                              const Policy &P) {
  DenseMap<Node, uint32_t> Sites;
  forEachCodeSection(Draft, [&](ELFSectionRef, StringRef Code) {
    forEachMarker(Code, [&](Node Label, size_t) {
      ++Sites[Standing.contains(Label) ? Standing.at(Label) : Label];
    });
  });
  auto Consider = [&](Node Own, Node Site) {
    Node &Best = Likeliest.try_emplace(Own, Own).first->second;
    if (Sites.lookup(Site) > Sites.lookup(Best))
      Best = Site;
  };
  if (!Pairs.empty()) {
    for (const cfi_pair &Pair : drop_begin(Pairs))
      Consider(-Pair.cp_check, Pair.cp_site);
    return;
  }
  // These pairs of a module's are certain. Most lead from a function to its
  // movable body, which other units call under the function's label.
  for (const cfi_lead &Lead : Leads)
    if (CFI_CLASS_OF(Lead.cl_to) == CFI_CLASS_CODE)
      Consider(Lead.cl_to, Lead.cl_from);

  // So are those that follow from its own facts, since others only add to them.
  DenseSet<Node> Targets;
  for (const Policy::Target &T : P.Targets)
    Targets.insert(T.Id);
  Solution Alone(All);
  for (const Policy::Set &Set : P.Sets)
    for (Node Token : Alone.tokens(Set.Example->Callee))
      if (Targets.contains(Token))
        Consider(Token, Set.Example->Callee);
  // What the module never calls, the kernel calls from where it is put.
  for (const Fact &F : All.Flows)
    if (Node Own = F.Flow.cf_src;
        F.Flow.cf_kind == CFI_FACT_TOKEN && Targets.contains(Own) &&
        !Sites.contains(Own) &&
        Likeliest.try_emplace(Own, Own).first->second == Own &&
        Alone.passesForSet(F.Flow.cf_dst, Own))
      Likeliest[Own] = F.Flow.cf_dst;
}

Returns::Returns(const Facts &All, const Linked &Draft, const Policy &P,
                 const Solution *Solved, const Options &O, const Rules &R,
                 Relink Ask) {
  StringRef Recorded = Draft.section(LeadsSection);
  Leads.resize(Recorded.size() / sizeof(cfi_lead));
  copy(Recorded.take_front(Leads.size() * sizeof(cfi_lead)),
       reinterpret_cast<char *>(Leads.data()));
  addAliases(All, Draft);
  if (O.Kind != CFI_IMAGE_PROGRAM)
    addStated(Draft, R);
  if (O.Kind == CFI_IMAGE_PROGRAM)
    addOutside(All, Draft, P, *Solved, R, Ask);

  auto Key = [](const cfi_lead &L) { return std::pair(L.cl_from, L.cl_to); };
  sort(Leads, [&](auto &A, auto &B) { return Key(A) < Key(B); });
  Leads.erase(std::unique(Leads.begin(), Leads.end(),
                          [&](auto &A, auto &B) { return Key(A) == Key(B); }),
              Leads.end());
  if (Solved)
    solve(P, *Solved);
  if (O.Kind == CFI_IMAGE_PROGRAM) {
    shareLabels(P);
    Leads.clear();
  }
  chooseLikeliest(All, Draft, P);
}

/// A granule counts as checked if it lies wholly in functions that are.
static void markChecked(const Linked &Result, MutableArrayRef<char> Bits) {
  auto &Object = cast<ELF64LEObjectFile>(Result.object());
  uint64_t Base = 0;
  for (const auto &Segment : cantFail(Object.getELFFile().program_headers()))
    if (Segment.p_type == ELF::PT_LOAD && !Segment.p_offset)
      Base = Segment.p_vaddr;

  std::map<uint64_t, bool> Starts;
  forEachCodeSection(Result, [&](ELFSectionRef Section, StringRef Code) {
    Starts.try_emplace(Section.getAddress(), false);
    Starts.try_emplace(Section.getAddress() + Code.size(), false);
    for (ELFSymbolRef Symbol : Object.symbols()) {
      if (Symbol.getELFType() != ELF::STT_FUNC ||
          *cantFail(Symbol.getSection()) != Section)
        continue;
      uint64_t Start = cantFail(Symbol.getAddress());
      StringRef Body =
          Code.substr(Start - Section.getAddress(), Symbol.getSize());
      bool &Checked = Starts[Start];
      Checked |= cantFail(Symbol.getName()).starts_with("__cfi_");
      findChecks(Body, [&](size_t, ReturnForm, Node) { Checked = true; });
      forEachMarker(Body, [&](Node, size_t) { Checked = true; });
    }
  });
  std::optional<uint64_t> From;
  for (auto [Address, Checked] : Starts) {
    if (Checked) {
      From = From.value_or(Address);
      continue;
    }
    for (uint64_t G =
             divideCeil(From.value_or(Address) - Base, CFI_CHECKED_GRANULE);
         G < (Address - Base) / CFI_CHECKED_GRANULE; ++G) {
      if (G / 8 >= Bits.size())
        fatal("the program's code grew too much after its draft link");
      Bits[G / 8] |= 1 << G % 8;
    }
    From.reset();
  }
}

void Returns::finish(const std::string &Path) const {
  Linked Result(Path, Path);
  auto File = check(WriteThroughMemoryBuffer::getFile(Path), Path);
  if (Granules)
    markChecked(Result,
                File->getBuffer().slice(
                    Result.symbol(CheckedSymbol)->FileOffset, Granules / 8));
  forEachCodeSection(Result, [&](ELFSectionRef Section, StringRef Code) {
    forEachMarker(Code, [&](Node Label, size_t At) {
      if (auto It = Standing.find(Label); It != Standing.end())
        copy(marker(It->second, /*Skipped=*/false),
             File->getBufferStart() + Section.getOffset() + At);
    });
    findChecks(Code, [&](size_t At, ReturnForm Form, Node Own) {
      if (auto It = Likeliest.find(Own); It != Likeliest.end())
        copy(ReturnCheck(Form, Own, It->second).Before,
             File->getBufferStart() + Section.getOffset() + At);
    });
  });
}

} // namespace cfi
