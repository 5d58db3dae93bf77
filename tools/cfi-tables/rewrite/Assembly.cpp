//===- Assembly.cpp - Guard the indirect transfers of an assembly file ----===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Replaces the text of each `call *X` and `jmp *X` with a transfer to a thunk,
// and that of each `ret` with its check. Each call gains a marker.
// Editing the text, instead of printing the file anew, keeps encodings, debug
// lines and directives that we know nothing about. Where a macro's expansions
// need different replacements, the assembler counts them and picks one.

#include "rewrite/Assembly.h"
#include "rewrite/AsmFlow.h"
#include "rewrite/AsmReturns.h"
#include "rewrite/Retpoline.h"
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

/// Guards end in these functions, which verify knows by their instructions.
bool endsGuards(const AsmStatement &S) {
  return S.Owner &&
         is_contained({"__cfi_miss", ReturnMiss, JumpMiss}, S.Owner->getName());
}

class Rewriter {
public:
  Rewriter(StringRef Source, StringRef Name, StringRef Unit,
           ArrayRef<std::string> IncludeDirs, const Rules &R, const Options &O)
      : Source(Source), R(R), Returns(O.Returns), Retpoline(O.Retpoline),
        Listing(Source, Name, IncludeDirs), F(Unit.str()), Symbols(Listing, F) {
  }
  /// What 'cfi-tables cc -S' wrote lacks only the guards of its returns.
  std::string run(bool Compiled);

private:
  [[noreturn]] void refuse(const AsmStatement &S, const Twine &Problem) const;
  bool isListed(const AsmStatement &S, const Rules::Excuses &List) const;
  void guard(const AsmStatement &S, Node Callee);
  void replace(const AsmStatement &S, std::string Text);
  std::string guardReturns();
  std::string targetSymbols();

  StringRef Source;
  const Rules &R;
  const std::optional<ReturnForm> Returns;
  const bool Retpoline;
  AsmListing Listing;
  Facts F;
  AsmSymbols Symbols;
  /// For each spelling that changes, the text of each of its expansions.
  std::map<unsigned, std::vector<std::string>> Replacements;
  DenseMap<const AsmStatement *, Node> Sets;
  DenseSet<const MCSymbol *> JumpTargets; ///< Labels inside a function.
};

void Rewriter::refuse(const AsmStatement &S, const Twine &Problem) const {
  auto [File, Line] = Listing.place(S);
  fatal(File + ":" + Twine(Line) + ": " + Problem);
}

bool Rewriter::isListed(const AsmStatement &S,
                        const Rules::Excuses &List) const {
  if (endsGuards(S) || (S.Owner && List.count(S.Owner->getName())))
    return true;
  return any_of(Listing.Ends, [&](const auto &Sized) {
    auto [Symbol, End] = Sized;
    ArrayRef<AsmStatement> Body = Listing.from(Symbol);
    return List.count(Symbol->getName()) && &S >= Body.begin() &&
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
  std::string Marker = Returns ? "; " + asBytes(marker(Callee, false)) : "";
  if (Retpoline && endsGuards(S) && S.Spelling)
    replace(S,
            asBytes(retpolineJump(
                Listing.Spellings[*S.Spelling].Operand == "%r10" ? 10 : 11)));
  if (isListed(S, R.Unguarded))
    return;
  Sets[&S] = Callee;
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
    return replace(
        S, formatv("movq {0}, %r10; call {1}{2}", Operand, Thunk, Marker));
  // The caller counts on a callee that preserves everything, as on the way out
  // of an interrupt. X comes first because it may be relative to %rsp.
  replace(S, formatv("pushq {0}; pushq %r10; movq 8(%rsp), %r10; "
                     "movq %r11, 8(%rsp); call {1}{2}; popq %r10; popq %r11",
                     Operand, Thunk, Marker));
}

/// Returns the directives that record the leads.
std::string Rewriter::guardReturns() {
  AsmReturns Graph(Listing, Symbols, Sets, *Returns);
  for (const auto &[Section, Statements] : Listing.Sections)
    for (const AsmStatement &S : Statements) {
      const MCSymbol *Target = S.Is64Bit ? Listing.directTarget(S) : nullptr;
      bool Calls = Target && Listing.describe(S.Inst).isCall();
      if (!Calls && (!Listing.isReturn(S) || isListed(S, R.Unchecked)))
        continue;
      if (!S.Spelling || (!Calls && S.Inst.getNumOperands()))
        refuse(S, "cannot guard this; spell it 'call X' or 'ret' in this "
                  "file, not in a macro argument or an .include");
      if (!Calls) {
        replace(S, Graph.check(S));
        continue;
      }
      std::string Call =
          Listing.Spellings[*S.Spelling].Text.str() + Graph.afterCall(S);
      // Another file's code has the ordinary checks, which use both registers.
      if (Listing.from(resolveAlias(Target)).empty() &&
          needsScratch(Listing, Listing.after(S)))
        Call = "pushq %r11; pushq %r10; " + Call + "; popq %r10; popq %r11";
      replace(S, Call);
    }
  return Graph.Leads + ".globl " + ReturnMiss + "\n";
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

std::string Rewriter::run(bool Compiled) {
  std::string Appendix;
  if (!Compiled) {
    F.Why = Breach::Assembly;
    addAssemblyFlows(Listing, Symbols, F, R.TypedWords,
                     [&](const AsmStatement &S, Node N) { guard(S, N); });
    Appendix = targetSymbols();
    F.prune();
    Appendix += F.assembly();
  }
  if (Returns)
    Appendix += guardReturns();

  std::string Out;
  const char *Done = Source.begin();
  for (const auto &[Spelling, Texts] : Replacements) {
    StringRef Old = Listing.Spellings[Spelling].Text;
    Out.append(Done, Old.begin());
    Out += chooseByExpansion(Spelling, Texts);
    Done = Old.end();
  }
  return Out.append(Done, Source.end()) + "\n" + Appendix;
}

} // namespace

std::string rewriteAssembly(StringRef Preprocessed, StringRef SourceName,
                            ArrayRef<std::string> IncludeDirs, const Rules &R,
                            const Options &O) {
  bool Returns = O.Returns.has_value();
  // The assembler would stop at ".end", before it came to the facts.
  SmallVector<StringRef, 1> End;
  if (Regex("^[ \t]*\\.end[ \t\r]*$", Regex::Newline).match(Preprocessed, &End))
    Preprocessed =
        Preprocessed.take_front(End[0].begin() - Preprocessed.begin());
  std::string Text = Returns ? spellReturns(Preprocessed) : Preprocessed.str();
  for (const Rules::Resumption &Rule : R.Resumptions)
    if (Returns && Rule.Lands)
      Text = Regex("(^|[^[:alnum:]_.$])" + Regex::escape(Rule.At) + "[ \t]*:")
                 .sub("\\0 " +
                          asBytes(marker(Facts().function(Rule.From, false),
                                         false)) +
                          ";",
                      Text);

  // One file may be assembled twice, with different macros.
  std::string Unit = (SourceName + ":" + utohexstr(xxh3_64bits(Text))).str();
  StringRef Stated = StringRef(Text).split(UnitSymbol).second;
  if (!Stated.empty())
    Unit = Stated.take_while(isHexDigit);
  else // Or verify would take its local symbols for those of the file before.
    Text += "\n.file \"assembly\"\n";
  return Rewriter(Text, SourceName, Unit, IncludeDirs, R, O)
      .run(!Stated.empty());
}

} // namespace cfi
