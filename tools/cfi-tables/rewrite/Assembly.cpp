//===- Assembly.cpp - Guard the indirect transfers of an assembly file ----===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Replaces the text of each `call *X` and `jmp *X` with a transfer to a thunk.
// Editing the text, instead of printing the file anew, keeps encodings, debug
// lines and directives that we know nothing about. Where a macro's expansions
// need different replacements, the assembler counts them and picks one.

#include "rewrite/Assembly.h"
#include "rewrite/AsmFlow.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace cfi {
namespace {

/// Whether the code at \p Start reads \p R before writing it. A return to user
/// mode reads every register, and a call is assumed to pass over it.
bool isLive(const AsmListing &Listing, ArrayRef<AsmStatement> Start, Gpr R) {
  auto IsR = [&](MCRegister Reg) { return Listing.gpr(Reg) == R; };
  DenseSet<unsigned> Seen;
  SmallVector<ArrayRef<AsmStatement>> Paths = {Start};
  while (!Paths.empty())
    for (const AsmStatement &S : Paths.pop_back_val()) {
      if (!Seen.insert(S.Position).second)
        break;
      if (S.Kind != AsmStatement::Instruction)
        continue;
      StringRef Opcode = Listing.opcodeName(S.Inst);
      if (Opcode.starts_with("IRET") || Opcode.starts_with("SYSRET"))
        return true;

      const MCInstrDesc &Desc = Listing.describe(S.Inst);
      bool Writes = false;
      for (auto [N, Operand] : enumerate(S.Inst)) {
        if (!Operand.isReg() || !IsR(Operand.getReg()))
          continue;
        if (N >= Desc.getNumDefs() && !Listing.isZeroing(S.Inst))
          return true;
        Writes = true;
      }
      if (const MCSymbol *Target = Listing.directTarget(S))
        if (!Desc.isCall())
          Paths.push_back(Listing.from(Target));
      if (Writes || Listing.endsPath(S.Inst))
        break;
    }
  return false;
}

bool needsScratch(const AsmListing &Listing, ArrayRef<AsmStatement> Start) {
  return isLive(Listing, Start, R10) || isLive(Listing, Start, R11);
}

class Rewriter {
public:
  Rewriter(StringRef Source, StringRef Name, ArrayRef<std::string> IncludeDirs,
           const Rules &R)
      : Source(Source), R(R), Listing(Source, Name, IncludeDirs),
        // One file may be assembled twice, with different macros.
        F((Name + ":" + utohexstr(xxh3_64bits(Source))).str()),
        Symbols(Listing, F) {}
  std::string run();

private:
  [[noreturn]] void refuse(const AsmStatement &S, const Twine &Problem) const;
  bool isUnguarded(const AsmStatement &S) const;
  void guard(const AsmStatement &S, Node Callee);
  void replace(const AsmStatement &S, std::string Text);
  std::string targetSymbols();

  StringRef Source;
  const Rules &R;
  AsmListing Listing;
  Facts F;
  AsmSymbols Symbols;
  /// For each spelling that changes, the text of each of its expansions.
  std::map<unsigned, std::vector<std::string>> Replacements;
  DenseSet<const MCSymbol *> JumpTargets; ///< Labels inside a function.
};

void Rewriter::refuse(const AsmStatement &S, const Twine &Problem) const {
  auto [File, Line] = Listing.place(S);
  fatal(File + ":" + Twine(Line) + ": " + Problem);
}

bool Rewriter::isUnguarded(const AsmStatement &S) const {
  // Every guard ends in this function, which verify knows by its instructions.
  if (S.Owner && S.Owner->getName() == "__cfi_miss")
    return true;
  if (S.Owner && R.Unguarded.count(S.Owner->getName()))
    return true;
  return any_of(Listing.Ends, [&](const auto &Sized) {
    auto [Symbol, End] = Sized;
    ArrayRef<AsmStatement> Body = Listing.from(Symbol);
    return R.Unguarded.count(Symbol->getName()) && &S >= Body.begin() &&
           &S < Body.end() && S.Position < End;
  });
}

void Rewriter::replace(const AsmStatement &S, std::string Text) {
  const AsmSpelling &Spelling = Listing.Spellings[*S.Spelling];
  Replacements
      .try_emplace(*S.Spelling, Spelling.Expansions, Spelling.Text.str())
      .first->second[S.Expansion] = std::move(Text);
}

void Rewriter::guard(const AsmStatement &S, Node Callee) {
  if (isUnguarded(S))
    return;
  if (!S.Spelling)
    refuse(S, "cannot guard this indirect transfer; spell it 'call *X' or "
              "'jmp *X' in this file, not in a macro argument or an .include");
  StringRef Operand = Listing.Spellings[*S.Spelling].Operand;
  StringRef Thunk = F.site(Callee, 0, S.Owner ? S.Owner->getName() : "");

  if (!Listing.describe(S.Inst).isCall()) {
    for (const MCSymbol *Label : Symbols.takenLabelsAround(S)) {
      if (needsScratch(Listing, Listing.from(Label)))
        refuse(S, "the guard of this jump overwrites %r10 and %r11, which the "
                  "code it may reach reads; use other registers");
      JumpTargets.insert(Label);
    }
    return replace(S, formatv("movq {0}, %r10; jmp {1}", Operand, Thunk));
  }
  if (!needsScratch(Listing, Listing.after(S)))
    return replace(S, formatv("movq {0}, %r10; call {1}", Operand, Thunk));
  // The caller counts on a callee that preserves everything, as on the way out
  // of an interrupt. X comes first because it may be relative to %rsp.
  replace(S, formatv("pushq {0}; pushq %r10; movq 8(%rsp), %r10; "
                     "movq %r11, 8(%rsp); call {1}; popq %r10; popq %r11",
                     Operand, Thunk));
}

std::string Rewriter::targetSymbols() {
  std::string Text;
  for (const MCSymbol *Target : Symbols.LocalTargets) {
    std::string Name = Symbols.name(Target);
    const AsmStatement &Label = Listing.from(Target).front();
    if (Label.Spelling)
      replace(Label, formatv("{0} {1}:",
                             Listing.Spellings[*Label.Spelling].Text, Name));
    else if (Target->getName().empty())
      refuse(Label, "the address of this numeric label is taken; give it a "
                    "name");
    Text +=
        formatv(".globl {0}; .hidden {0}; .set {0}, \"{1}\" - {2}; "
                ".size {0}, 0\n",
                indexAlias(Symbols.function(Target)), Name, -CFI_INDEX_OFFSET);
    // verify accepts only a function's entry in a table.
    if (JumpTargets.contains(Target))
      Text += formatv(".set {0}, \"{1}\"; .type {0}, @function\n",
                      "__cfi_label." + utostr(Label.Position), Name);
  }
  return Text;
}

/// One line that assembles as Texts[n] the nth time it is expanded.
std::string chooseByExpansion(unsigned Spelling, ArrayRef<std::string> Texts) {
  if (all_equal(Texts))
    return Texts[0];
  // In skipped code, a conditional that follows a label would go unseen.
  std::string Count = ".Lcfi.count." + utostr(Spelling);
  std::string Line =
      formatv("; .ifndef {0}; .set {0}, 0; .endif; .set {0}, {0} + 1; ", Count);
  for (auto [N, Text] : enumerate(Texts))
    Line += formatv(".if {0} == {1}; {2}; .endif; ", Count, N + 1, Text);
  return Line;
}

std::string Rewriter::run() {
  F.Why = Breach::Assembly;
  addAssemblyFlows(Listing, Symbols, F, R.TypedWords,
                   [&](const AsmStatement &S, Node N) { guard(S, N); });
  std::string Appendix = targetSymbols();
  F.prune();

  std::string Out;
  const char *Done = Source.begin();
  for (const auto &[Spelling, Texts] : Replacements) {
    StringRef Old = Listing.Spellings[Spelling].Text;
    Out.append(Done, Old.begin());
    Out += chooseByExpansion(Spelling, Texts);
    Done = Old.end();
  }
  return Out.append(Done, Source.end()) + "\n" + Appendix + F.assembly();
}

} // namespace

std::string rewriteAssembly(StringRef Preprocessed, StringRef SourceName,
                            ArrayRef<std::string> IncludeDirs, const Rules &R) {
  // The assembler would stop at ".end", before it came to the facts.
  SmallVector<StringRef, 1> End;
  if (Regex("^[ \t]*\\.end[ \t\r]*$", Regex::Newline).match(Preprocessed, &End))
    Preprocessed =
        Preprocessed.take_front(End[0].begin() - Preprocessed.begin());
  std::string Terminated = Preprocessed.str();
  return Rewriter(Terminated, SourceName, IncludeDirs, R).run();
}

} // namespace cfi
