//===- Splice.cpp - Interposition on assembly -----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// An edit of assembly depends on every register and stack slot around it. So a
// splice names a region and the digest of its instructions, and the build stops
// when those change. Comments, spacing and directives do not count. Macros are
// not expanded, so one edit of a macro serves all of its uses.

#include "rewrite/Splice.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "security/cfi/cfi_state.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCParser/AsmLexer.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace cfi {
namespace {

/// A label is a statement of its own.
struct Statement {
  StringRef Text;
  SmallVector<StringRef> Words;

  bool isLabel() const { return Words.size() == 2 && Words[1] == ":"; }
  bool isMacro() const { return Words.size() >= 2 && Words[0] == ".macro"; }
  bool isDirective() const { return !isLabel() && Words[0].starts_with("."); }
  /// What it defines, unless that is a numeric label.
  StringRef name() const {
    if (isMacro())
      return Words[1];
    return isLabel() && !isDigit(Words[0][0]) ? Words[0] : "";
  }
};

struct Change {
  StringRef Old;
  std::string New;
};

} // namespace

static std::vector<Statement> statementsOf(StringRef Source) {
  constexpr StringLiteral Triple = "x86_64-unknown-elf";
  std::unique_ptr<MCRegisterInfo> Registers(
      x86Target().createMCRegInfo(Triple));
  std::unique_ptr<MCAsmInfo> Syntax(
      x86Target().createMCAsmInfo(*Registers, Triple, MCTargetOptions()));
  AsmLexer Lexer(*Syntax);
  Lexer.setBuffer(Source);

  std::vector<Statement> All;
  SmallVector<StringRef> Words;
  do {
    const AsmToken &Token = Lexer.Lex();
    bool Ends = Token.is(AsmToken::EndOfStatement) || Token.is(AsmToken::Eof);
    if (!Ends && Token.isNot(AsmToken::Comment))
      Words.push_back(Token.getString());
    if (Words.empty() || !(Ends || (Words.size() == 2 && Words[1] == ":")))
      continue;
    if (!Words[0].starts_with("#"))
      All.push_back(
          {StringRef(Words[0].begin(), Words.back().end() - Words[0].begin()),
           Words});
    Words.clear();
  } while (Lexer.isNot(AsmToken::Eof));
  return All;
}

/// The statements from the definition of \p Name on.
static ArrayRef<Statement> from(ArrayRef<Statement> All, StringRef Name,
                                StringRef Place, StringRef File) {
  All = All.drop_until([&](const Statement &S) { return S.name() == Name; });
  if (All.empty())
    fatal(Place + ": " + File + " no longer defines " + Name);
  return All;
}

static ArrayRef<Statement> regionOf(ArrayRef<Statement> All,
                                    const StateRules::Splice &Rule) {
  ArrayRef<Statement> Rest = from(All, Rule.From, Rule.Place, Rule.File);
  bool Macro = Rest[0].isMacro();
  Rest = Rest.drop_front();
  if (!Rule.To.empty())
    return Rest.drop_back(from(Rest, Rule.To, Rule.Place, Rule.File).size());
  if (Macro)
    return Rest.take_until([](auto &S) { return S.Words[0] == ".endm"; });
  // What follows a jump to a name with no label between is some macro's own
  // routine.
  bool Jumped = false;
  return Rest.take_until([&](const Statement &S) {
    bool Ends =
        !S.name().empty() || (Jumped && !S.isLabel() && !S.isDirective());
    if (!S.isDirective())
      Jumped =
          S.Words.size() == 2 && S.Words[0] == "jmp" && !isDigit(S.Words[1][0]);
    return Ends;
  });
}

static std::string digestOf(ArrayRef<Statement> Region) {
  std::string Text;
  for (const Statement &S : Region)
    if (!S.isDirective())
      Text += join(S.Words, " ") + "\n";
  return utohexstr(uint32_t(xxh3_64bits(Text)), /*LowerCase=*/true, 8);
}

static Change changeOf(ArrayRef<Statement> Region, const StateRules::Edit &E,
                       StringRef Name) {
  SmallVector<StringRef> Found;
  for (const Statement &S : Region)
    if (S.Words[0] == E.Word && !S.isLabel())
      Found.push_back(S.Text);
  size_t Index =
      E.Occurrence > 0 ? E.Occurrence - 1 : Found.size() + E.Occurrence;
  if (Index >= Found.size())
    fatal(E.Place + ": " + Name + " has '" + E.Word + "' only " +
          Twine(Found.size()) + " times");
  return {E.Replaces ? Found[Index] : Found[Index].take_front(0), E.Text};
}

std::string spliceAssembly(StringRef Preprocessed, StringRef SourceName,
                           const StateRules &R) {
  auto Here = [&](const auto &Rule) {
    return namesFile(Rule.File, SourceName);
  };
  if (none_of(R.Splices, Here) && none_of(R.Recoveries, Here))
    return Preprocessed.str();
  std::vector<Statement> All = statementsOf(Preprocessed);

  std::vector<Change> Changes;
  for (const auto &Rule : make_filter_range(R.Recoveries, Here))
    Changes.push_back(
        {from(All, Rule.Label, Rule.Place, Rule.File)[0].Text.take_back(0),
         " nopl " + utostr(CFI_RECOVERY_MARKER >> 32) + "(%rax,%rax); "});
  for (const auto &Rule : make_filter_range(R.Splices, Here)) {
    ArrayRef<Statement> Region = regionOf(All, Rule);
    std::string Digest = digestOf(Region);
    if (!is_contained(Rule.Digests, Digest))
      fatal(Rule.Place + ": " + Rule.From + " in " + Rule.File +
            " has changed; check the edits, then accept its digest, " + Digest);
    for (const StateRules::Edit &E : Rule.Edits)
      Changes.push_back(changeOf(Region, E, Rule.From));
  }
  stable_sort(Changes, [](const Change &X, const Change &Y) {
    return X.Old.end() < Y.Old.end();
  });

  std::string Out = any_of(R.Splices, Here) ? R.Prelude : "";
  const char *Done = Preprocessed.begin();
  for (const Change &C : Changes) {
    if (C.Old.begin() < Done)
      fatal(SourceName + ": two edits replace '" + C.Old + "'");
    Out.append(Done, C.Old.begin()).append(C.New);
    Done = C.Old.end();
  }
  return Out.append(Done, Preprocessed.end());
}

} // namespace cfi
