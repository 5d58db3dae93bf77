//===- Audit.cpp - Accounts for every indirect transfer -------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The argument is an induction. Control starts at function entries. From an
// instruction that Scan found, it falls through, branches directly, or passes
// a guard or a read-only slot to an entry, a marker or another such
// instruction. None of these ways leads into a guard past its start, so every
// check is executed.

#include "verify/Audit.h"
#include "support/Diagnostics.h"
#include "verify/Returns.h"

#include "security/cfi/cfi_door.h"
#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace cfi::verify {

Audit::Audit(StringRef Path, bool MayLackGuards)
    : B(Path), Policy(B), D(B), Code(B, D), Match(B, D, Code) {
  for (const Section &S : B.sections())
    if (S.Executable && S.Writable)
      Problems.push_back(printable(S.Name) + ": code is writable");
  if (!Policy.Header.ci_sets) {
    if (!MayLackGuards)
      B.refuse("its calls are not checked: it was built --unguarded, for a "
               "kernel without \"options CFI_TABLES\"");
    checkKeys();
    return;
  }

  if (const Symbol *S = B.symbolNamed("__rerand_plt"))
    Stubs.push_back({S->Start, B.sectionAt(S->Start)->end() - S->Start});
  if (const Section *S = B.sectionNamed(RERAND_PLT_SECTION))
    Stubs.push_back(*S);
  Plts = Stubs;
  for (const Section &S : B.sections())
    if (S.Name.starts_with(".plt") || S.Name == ".iplt")
      Plts.push_back(S);
  findVendors();

  uint64_t Pairs = Policy.Returns ? Policy.Returns->Record.Start : 0;
  for (const Symbol &S : B.symbols())
    if (Match.isRoutine(S.Start, S.Name))
      addGuard(Match.routine(S, Pairs), S.Name);
  for (const auto &[Number, Set] : enumerate(Policy.Sets)) {
    checkSet(Set);
    addGuard(Match.thunk(Set), "thunk of set " + Set.Name);
    SetOfThunk[Set.Thunk] = Number;
  }
  std::optional<ReturnAudit> Back;
  if (Policy.Returns)
    Back.emplace(*this).findChecks();
  for (uint64_t Address : Code.Indirect)
    classify(D.at(Address));
  checkSwitchTables();
  checkState();
  if (Back)
    Back->prove();

  sort(Guards,
       [](const Guard &X, const Guard &Y) { return X.Start < Y.Start; });
  checkEntrances();
  checkKeys();
  for (Edge Branch : Code.Branches)
    checkBranch(Branch);
  for (Edge Branch : TableBranches)
    checkBranch(Branch);
  sort(Sites, [](CallSite X, CallSite Y) { return X.Address < Y.Address; });
}

const SourceMap &Audit::sources() {
  if (!Sources)
    Sources.emplace(B);
  return *Sources;
}

void Audit::require(StringRef Name) const {
  if (Problems.empty())
    return;
  outs().flush();
  for (const std::string &Problem : Problems)
    errs() << (Name + ": error: " + Problem + "\n").str();
  fatal(Name + ": verification failed with " + Twine(Problems.size()) +
        (Problems.size() == 1 ? " problem" : " problems"));
}

/// The marks count only where the loader too will treat the code as foreign.
void Audit::findVendors() {
  if (Image::pointerSection(B)->Name != CFI_MIXED_SECTION || !B.isRelocatable())
    return;
  for (const Symbol &S : B.symbols())
    if (StringRef Number = S.Name; Number.consume_front(CFI_VENDOR_BEGIN)) {
      // A mark at the very end of a section is not among the symbols.
      const Symbol *End = B.symbolNamed((CFI_VENDOR_END + Number).str());
      Vendors.push_back(
          {S.Start,
           (End ? End->Start : B.sectionAt(S.Start)->end()) - S.Start});
    }
}

bool Audit::isVendors(uint64_t Address) const {
  return any_of(Vendors, [&](Range R) { return R.contains(Address); });
}

void Audit::problem(uint64_t Address, const Twine &Text) {
  Problems.push_back((B.place(Address) + ": " + Text).str());
}

void Audit::checkSet(const TargetSet &Set) {
  auto Fail = [&](const Twine &Text) {
    Problems.push_back(("set " + Set.Name + ": " + Text).str());
  };
  if (!B.isReadOnly(Set.Address, sizeof(cfi_set)))
    Fail("its descriptor is writable");
  if (!Set.Table.Size)
    return Fail("mask " + hex(Set.Mask) + " does not describe a table at " +
                B.place(Set.Table.Start));
  uint64_t MaskAddress = Set.Table.Start + CFI_TABLE_MASK;
  if (B.read<uint32_t>(MaskAddress) != Set.Mask)
    return Fail("mask " + hex(Set.Mask) +
                " differs from the one before its table");
  if (!B.isReadOnly(MaskAddress, Set.Table.end() - MaskAddress))
    Fail("its table is writable");
  for (uint64_t Member : Set.Members)
    if (!B.isFunctionEntry(Member))
      Fail("its table holds " + B.place(Member) +
           ", which is not a function's entry");
    else if (StringRef Name = Match.routineAt(Member); !Name.empty())
      Fail("its table holds " + Name);
}

void Audit::addGuard(Guard G, const Twine &Name) {
  if (!G.Problem.empty())
    return problem(G.Start, "malformed " + Name + ": " + G.Problem);
  Checked.insert(G.Transfers.begin(), G.Transfers.end());
  OwnBranches.insert(G.OwnBranches.begin(), G.OwnBranches.end());
  Guards.push_back(std::move(G));
}

void Audit::classify(const Instruction &I) {
  if (Checked.contains(I.Start)) {
    // A call's target is in %r10, and a return's in %r11.
    ++(I.reg(0) == "R10" ? CheckedJumps : ReturnJumps);
    return;
  }

  if (std::optional<uint64_t> Slot = Match.slotOf(I)) {
    std::optional<uint64_t> Target = Match.destination(I);
    if (!Target)
      return unguarded(I, "its slot at " + B.place(*Slot) + " is writable");
    // A weak symbol's slot is 0, as is one that a loader or cfi_write fills.
    if (*Target && !B.isFunctionEntry(*Target) && !Code.sizeAt(*Target))
      return unguarded(I, "its slot holds " + B.place(*Target) +
                              ", which is not an instruction");
    if (*Target)
      TableBranches.push_back({I.Start, *Target, I.Desc->isCall()});
    ++SlotTransfers;
    return;
  }

  std::optional<Guard> G = Match.movableEntry(I);
  bool IsSwitch = !G;
  if (IsSwitch)
    G = Match.switchJump(I);
  if (!G)
    return unguarded(I, "");
  if (IsSwitch && G->Problem.empty())
    G->Problem = caseProblem(*G);
  if (!G->Problem.empty())
    return unguarded(I, G->Problem);
  for (uint64_t Case : G->Cases)
    TableBranches.push_back({I.Start, Case, !IsSwitch});
  Guards.push_back(std::move(*G));
  ++(IsSwitch ? SwitchJumps : MovableEntries);
}

std::string Audit::caseProblem(const Guard &G) const {
  auto Whole = [](const Symbol *S) { return S->Name.split(".cold").first; };
  const Symbol *Function = B.owner(G.Start);
  for (const auto &[Number, Case] : enumerate(G.Cases)) {
    const Symbol *Owner = B.owner(Case);
    bool Inside = Function && Owner &&
                  (Owner == Function || (Owner->Name != Function->Name &&
                                         Whole(Owner) == Whole(Function)));
    if (!Inside || !Code.sizeAt(Case))
      return "entry " + utostr(Number) + " of its table leads to " +
             B.place(Case) + ", which is not an instruction of this function";
  }
  return "";
}

/// A bound that is too wide may reach only the same function's next table.
void Audit::checkSwitchTables() {
  std::vector<const Guard *> Switches;
  for (const Guard &G : Guards)
    if (G.Table.Size)
      Switches.push_back(&G);
  sort(Switches, [](const Guard *X, const Guard *Y) {
    return std::tie(X->Table.Start, X->Table.Size) <
           std::tie(Y->Table.Start, Y->Table.Size);
  });
  for (size_t I = 1; I < Switches.size(); ++I) {
    Range Table = Switches[I - 1]->Table, Next = Switches[I]->Table;
    if (Table.Start != Next.Start && Table.contains(Next.Start))
      problem(Switches[I - 1]->Start,
              "the switch's bound reaches into the table of the switch at " +
                  B.place(Switches[I]->Start));
  }
}

/// Line tables tell. Without them, only a local symbol's file does.
bool Audit::isCompiled(uint64_t Address) {
  if (!AssemblySources)
    AssemblySources.emplace(B, /*AssemblyOnly=*/true);
  if (AssemblySources->lookUp(Address))
    return false;
  if (std::optional<SourceLine> Line = sources().lookUp(Address))
    return !Line->IsAssembly;
  const Symbol *Owner = B.owner(Address);
  return Owner && Owner->File.ends_with(".c");
}

static StringRef kindOf(const Instruction &I) {
  if (I.isPrivileged())
    return "instruction";
  if (I.Opcode.contains("RET"))
    return I.Opcode.starts_with("LRET") ? "far return" : "return";
  bool Far = I.Opcode.starts_with("FAR");
  return I.Desc->isCall() ? (Far ? "far call" : "call")
                          : (Far ? "far jump" : "jump");
}

void Audit::unguarded(const Instruction &I, const Twine &Why,
                      const Exception *Excuse) {
  static const Exception Vendor{"", "in a vendor's object"};
  StringRef Kind = kindOf(I);
  if (Excuse || isVendors(I.Start))
    return UnguardedTransfers.push_back(
        {I.Start, Kind, Excuse ? Excuse : &Vendor});

  auto Names = [&](const Symbol *S, const Exception &X) {
    return S && (!S->Size || S->contains(I.Start)) &&
           any_of(B.symbolsAt(S->Start),
                  [&](const Symbol &Alias) { return Alias.Name == X.Symbol; });
  };
  auto Listed = find_if(Policy.Exceptions, [&](const Exception &X) {
    return !X.Reason.empty() &&
           (Names(B.owner(I.Start), X) || Names(B.lastSymbol(I.Start), X));
  });

  std::string Text = ("unguarded " + Kind + " '" + D.text(I) + "'").str();
  if (Listed == Policy.Exceptions.end())
    problem(I.Start, Text + (Why.str().empty() ? "" : ": ") + Why);
  else if (Policy.Kind != CFI_IMAGE_PROGRAM && isCompiled(I.Start))
    problem(I.Start, Text + ": only assembly may be listed as unguarded");
  else
    Excuse = &*Listed;
  UnguardedTransfers.push_back({I.Start, Kind, Excuse});
}

/// The guard that holds the address anywhere but at its start.
const Guard *Audit::guardAround(uint64_t Address) const {
  auto After = partition_point(
      Guards, [&](const Guard &G) { return G.Start < Address; });
  return After != Guards.begin() && After[-1].contains(Address) ? &After[-1]
                                                                : nullptr;
}

/// Finds the ways into a guard that are no branch: a symbol, which a table may
/// hold or a module call, and an overlapping instruction that ends inside.
void Audit::checkEntrances() {
  for (const Symbol &S : B.symbols())
    if (const Guard *G = guardAround(S.Start); G && S.Kind != Symbol::Object)
      problem(S.Start,
              Twine(S.Kind == Symbol::Function ? "a function" : "a label") +
                  " starts inside the guard at " + B.place(G->Start));
  for (const Guard &G : Guards)
    for (uint64_t Start = G.Start - LongestInstruction; Start != G.Start;
         ++Start)
      if (uint64_t End = Start + Code.sizeAt(Start);
          End != G.Start && G.contains(End) && D.at(Start).fallsThrough())
        problem(Start,
                "an instruction runs into the guard at " + B.place(G.Start));
}

/// A module that loads anywhere makes every call to the outside through a stub.
bool Audit::isStub(uint64_t Address) const {
  return any_of(Stubs, [&](Range R) { return R.contains(Address); }) &&
         Match.slotOf(D.at(Address));
}

uint64_t Audit::pastStub(uint64_t Address) const {
  if (none_of(Plts, [&](Range R) { return R.contains(Address); }))
    return Address;
  Instruction I = D.at(Address);
  if (I.Opcode == "ENDBR64")
    I = D.at(I.end());
  return Match.slotOf(I) ? Match.destination(I).value_or(Address) : Address;
}

void Audit::checkBranch(Edge Branch) {
  if (OwnBranches.contains(Branch.From))
    return;
  uint64_t Callee = pastStub(Branch.To);
  if (auto It = SetOfThunk.find(Callee); It != SetOfThunk.end()) {
    if (!isStub(Branch.From))
      Sites.push_back({Branch.From, It->second});
  } else if (const Guard *G = guardAround(Branch.To)) {
    problem(Branch.From, "branch to " + B.place(Branch.To) +
                             " enters the guard at " + B.place(G->Start) +
                             " past its start");
  } else if (StringRef Name = Match.routineAt(Callee); !Name.empty()) {
    if (!isStub(Branch.From))
      problem(Branch.From, Twine("only a well-formed ") +
                               (Name == MissSymbol ? "thunk" : "check") +
                               " may go to " + Name);
  } else if (const Section *S = B.sectionAt(Branch.To); S && !S->Executable) {
    problem(Branch.From,
            "branch to " + B.place(Branch.To) + ", which is not code");
  }
}

} // namespace cfi::verify
