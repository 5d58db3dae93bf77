//===- Emit.cpp - A policy as assembly, laid out as cfi_format.h says -----===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Rules.h"
#include "link/Doors.h"
#include "link/Policy.h"
#include "link/Returns.h"
#include "rewrite/AsmReturns.h"
#include "rewrite/Retpoline.h"
#include "security/cfi/cfi_door.h"
#include "solve/Solution.h"
#include "support/Host.h"
#include "support/Options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <map>

using namespace llvm;

namespace cfi {
namespace {

/// Up to this many members, comparisons and direct jumps beat the table.
/// The kernel's limit is lower, since its cost is counted in instructions.
constexpr size_t MaxComparedInKernel = 2, MaxComparedInProgram = 4;

class Emitter {
public:
  Emitter(const Policy &P, const Facts &All, const Options &O,
          const ScratchFile &ArrayFile)
      : P(P), All(All), O(O), ArrayFile(ArrayFile) {}
  std::string run(const Returns *Back, const Solution *Solved, const Rules &R,
                  const Doors &D);

private:
  std::string address(uint32_t Target) const;
  void thunk(size_t Number, const StringSet<> &Likely);
  void records(const Rules::Excuses &Excuses);
  void returns(const Returns &Back);
  size_t graph(const Solution &Solved);
  template <typename T> void array(StringRef Label, const std::vector<T> &Data);

  const Policy &P;
  const Facts &All;
  const Options &O;
  const ScratchFile &ArrayFile;
  std::string Text, Arrays;
  raw_string_ostream OS{Text};
};

} // namespace

static std::string quoted(StringRef Text) {
  std::string Out = "\"";
  raw_string_ostream(Out).write_escaped(Text);
  return Out + "\"";
}

/// The members of struct cfi_image that name the build.
static std::string imageHead(const Options &O) {
  return formatv(".p2align 3\n.globl cfi_image\n.hidden cfi_image\ncfi_image:\n"
                 ".long {0}, {1}\n.quad {2}\n",
                 CFI_FORMAT_VERSION, unsigned(O.Kind),
                 O.Kind == CFI_IMAGE_PROGRAM ? 0 : xxh3_64bits(O.KernelId));
}

static std::string imagePointer(const Options &O, bool Mixed) {
  return formatv(
      ".section {0},\"{1}\",@progbits\n.p2align 3\n.quad cfi_image\n",
      Mixed ? CFI_MIXED_SECTION : CFI_IMAGE_SECTION,
      O.Kind == CFI_IMAGE_PROGRAM ? "awR" : "a");
}

std::string Emitter::address(uint32_t Target) const {
  const Policy::Target &T = P.Targets[Target];
  return quoted(T.Symbol) + "+" + utostr(T.Bias);
}

void Emitter::thunk(size_t Number, const StringSet<> &Likely) {
  const Policy::Set &Set = P.Sets[Number];
  const Policy::Table &Table = P.Tables[Set.Table];
  OS << formatv(".p2align 4, 0xcc\n.Lthunk{0}:\n", Number);

  // A program's targets in other objects have no index to find them by.
  SmallVector<uint32_t> Compared;
  size_t MaxCompared =
      O.Kind == CFI_IMAGE_PROGRAM ? MaxComparedInProgram : MaxComparedInKernel;
  for (uint32_t Member : Table.Members)
    if (Table.Members.size() <= MaxCompared ||
        (Compared.size() < MaxCompared &&
         (!P.Targets[Member].Direct ||
          Likely.contains(P.Targets[Member].Symbol))))
      Compared.push_back(Member);
  for (uint32_t Member : Compared) {
    size_t Slot = find(drop_begin(Table.Words), Member + 1) -
                  std::next(Table.Words.begin());
    if (O.Kind == CFI_IMAGE_KERNEL)
      OS << formatv("cmpq ${0}, %r10\n", address(Member));
    else
      OS << formatv("cmpq .Ltable{0}+{1}(%rip), %r10\n", Set.Table, Slot * 8);
    OS << "je " << (P.Targets[Member].Direct ? address(Member) : "1f") << "\n";
  }

  std::string Transfer =
      "1: " + (P.Retpolines ? asBytes(retpolineJump(10)) : "jmp *%r10") + "\n";
  // Modules may add to any of the kernel's sets.
  bool Indexed =
      O.Kind != CFI_IMAGE_PROGRAM || Compared.size() < Table.Members.size();
  if (Indexed)
    OS << formatv("movl {1}(%r10), %r11d\n"
                  "andl .Lset{0}+{2}(%rip), %r11d\n"
                  "addq .Lset{0}+{3}(%rip), %r11\n"
                  "cmpq (%r11), %r10\njne 2f\n",
                  Number, CFI_INDEX_OFFSET, CFI_SET_MASK, CFI_SET_TABLE)
       << Transfer;
  OS << formatv("2: leaq .Lset{0}(%rip), %r11\njmp __cfi_miss\n", Number);
  if (!Indexed &&
      any_of(Compared, [&](uint32_t M) { return !P.Targets[M].Direct; }))
    OS << Transfer;
  OS << formatv(".Lend{0}:\n", Number);
}

void Emitter::records(const Rules::Excuses &Excuses) {
  OS << ".Lsets:\n";
  for (auto [Number, Set] : enumerate(P.Sets))
    OS << formatv(".Lset{0}: .quad .Ltable{1}\n.long {2}, {3}\n"
                  ".quad {4}, .Lname{0}, .Lthunk{0}\n.long {5}, {6}\n",
                  Number, Set.Table, P.Tables[Set.Table].Words[0],
                  Set.Foreign ? CFI_SET_FOREIGN : 0, Set.Example->Callee,
                  Set.Example->Type, Set.TypeTargets);
  for (auto [Number, Table] : enumerate(P.Tables)) {
    OS << formatv(".quad {0}\n.Ltable{1}:\n", Table.Words[0], Number);
    for (uintptr_t Slot : drop_begin(Table.Words))
      OS << ".quad " << (Slot ? address(Slot - 1) : "0") << "\n";
  }
  OS << ".Ltargets:\n";
  for (auto [Number, Target] : enumerate(P.Targets))
    OS << formatv(".quad {0}, {1}\n", Target.Id, address(Number));
  OS << ".Lexceptions:\n";
  for (size_t Number = 0; Number < Excuses.size(); ++Number)
    OS << formatv(".quad .Lsymbol{0}, .Lreason{0}\n", Number);

  for (auto [Number, Set] : enumerate(P.Sets))
    OS << formatv(".Lname{0}: .asciz {1}\n", Number,
                  quoted(All.nameOf(Set.Example->Callee)));
  for (auto [Number, Entry] : enumerate(Excuses))
    OS << formatv(".Lsymbol{0}: .asciz {1}\n.Lreason{0}: .asciz {2}\n", Number,
                  quoted(Entry.first), quoted(Entry.second));
}

template <typename T>
void Emitter::array(StringRef Label, const std::vector<T> &Data) {
  size_t Size = Data.size() * sizeof(T);
  OS << ".p2align 3\n" << Label << ":\n";
  if (Size)
    OS << formatv(".incbin {0}, {1}, {2}\n", quoted(ArrayFile.path()),
                  Arrays.size(), Size);
  Arrays.append(reinterpret_cast<const char *>(Data.data()), Size);
}

void Emitter::returns(const Returns &Back) {
  array(".Lpairs", Back.Pairs);
  array(".Lleads", Back.Leads);
  if (Back.Granules)
    OS << formatv(".globl {0}\n.hidden {0}\n{0}: .zero {1}\n", CheckedSymbol,
                  Back.Granules / 8);
  if (O.Kind != CFI_IMAGE_MODULE)
    OS << ".globl cfi_returns\n.hidden cfi_returns\ncfi_returns:\n";
  OS << formatv(".Lreturns: .quad {0}, .Lleads, {1}, {2}, {3}\n",
                Back.Pairs.empty() ? "0" : ".Lpairs+" + utostr(CFI_PAIR_SIZE),
                Back.Leads.size(), Back.Granules ? CheckedSymbol : "0",
                Back.Granules);
}

size_t Emitter::graph(const Solution &Solved) {
  Graph G = Solved.graph();
  array(".Lids", G.Ids);
  array(".Lheld", G.Held);
  array(".Ltokens", G.Tokens);
  array(".Ledge_start", G.EdgeStart);
  array(".Ledges", G.Edges);
  return G.Ids.size();
}

std::string Emitter::run(const Returns *Back, const Solution *Solved,
                         const Rules &R, const Doors &D) {
  bool Module = O.Kind == CFI_IMAGE_MODULE;
  bool Program = O.Kind == CFI_IMAGE_PROGRAM;
  // The loader protects a module's sections by the page.
  StringRef Align = Module ? ".p2align 12" : ".p2align 4";

  OS << (Module ? ".section .cfi.thunks,\"ax\",@progbits\n" : ".text\n")
     << Align << "\n";
  std::map<std::pair<Node, uint32_t>, size_t> Numbers;
  for (auto [Number, Set] : enumerate(P.Sets)) {
    Numbers[{Set.Example->Callee, Set.Example->Type}] = Number;
    thunk(Number, R.Likely);
  }
  OS << Align << ", 0xcc\n";
  DenseSet<String> Named;
  for (const Site &S : All.Sites)
    if (Named.insert(S.Thunk).second)
      OS << formatv(".globl {0}\n.hidden {0}\n.type {0},@function\n"
                    ".set {0}, .Lthunk{1}\n.size {0}, .Lend{1}-.Lthunk{1}\n",
                    All.text(S.Thunk), Numbers[{S.Callee, S.Type}]);
  for (const Function &F : All.Functions)
    if (F.Flags & Function::Weak && !(F.Flags & Function::Defined))
      // Unless hidden, an absent one would give the kernel a writable PLT slot.
      OS << formatv(O.Kind == CFI_IMAGE_KERNEL ? ".weak {0}\n.hidden {0}\n"
                                               : ".weak {0}\n",
                    quoted(All.text(F.Symbol)));

  OS << (Module    ? ".section .cfi.policy,\"a\",@progbits\n"
         : Program ? ".section .data.rel.ro,\"aw\",@progbits\n"
                   : ".section .rodata\n")
     << Align << "\n";
  Rules::Excuses Excuses = R.Unguarded;
  if (Back) {
    Excuses.insert(R.Unchecked.begin(), R.Unchecked.end());
    returns(*Back);
  }
  records(Excuses);
  std::vector<cfi_fact> Flows;
  if (O.Kind == CFI_IMAGE_KERNEL) {
    Flows = foreignFlows();
    // An empty set, with no name and no thunk.
    OS << formatv(".p2align 3\n.quad 0\n.Lpool: .quad 0\n.globl cfi_pool\n"
                  "cfi_pool: .quad .Lpool, 0, {0}, 0, 0, 0\n",
                  CFI_NODE_POOL);
  }
  if (Module)
    for (const Fact &F : All.Flows)
      Flows.push_back(F.Flow);
  array(".Lfacts", Flows);
  size_t Nodes = O.Kind == CFI_IMAGE_KERNEL ? graph(*Solved) : 0;
  OS << imageHead(O)
     << formatv(".quad .Lsets, {0}\n.quad .Ltargets, {1}\n.quad {2}, {3}\n"
                ".quad .Lexceptions, {4}\n",
                P.Sets.size(), P.Targets.size(), Program ? "0" : ".Lfacts",
                Flows.size(), Excuses.size());
  OS << (Nodes ? ".quad .Lids, .Lheld, .Ltokens, .Ledge_start, .Ledges, "
               : ".quad 0, 0, 0, 0, 0, ")
     << Nodes << (Back ? ", .Lreturns\n" : ", 0\n") << Align << "\n";

  OS << imagePointer(O, D.Mixed);
  if (!Program) {
    OS << ".section " CFI_DOOR_SECTION ",\"a\",@progbits\n";
    array(".Ldoors", D.facts(All));
  }
  OS << ".section .note.GNU-stack,\"\",@progbits\n";
  ArrayFile.write(Arrays);
  return std::move(Text);
}

std::string emitPolicy(const Policy &P, const Returns *Back, const Facts &All,
                       const Solution *Solved, const Options &O, const Rules &R,
                       const Doors &D, const ScratchFile &Arrays) {
  return Emitter(P, All, O, Arrays).run(Back, Solved, R, D);
}

std::string emitIdentity(const Options &O, bool Mixed) {
  return ".section .rodata\n" + imageHead(O) + ".zero " +
         utostr(sizeof(cfi_image) - offsetof(cfi_image, ci_sets)) + "\n" +
         imagePointer(O, Mixed) + ".section .note.GNU-stack,\"\",@progbits\n";
}

} // namespace cfi
