//===- AsmAddresses.cpp - Make an assembly file position-independent ------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The assembler says which names are addresses. An instruction that has one as
// `$name`, `name` or, for another file's, `name(%rip)` then gets the address in
// a register. That is its destination if it is a 64-bit move, and otherwise one
// that is saved on the stack, where the kernel has no red zone. No flag
// changes.
//
//===----------------------------------------------------------------------===//

#include "rewrite/AsmAddresses.h"
#include "rewrite/AsmListing.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/BinaryFormat/ELF.h"

#include "llvm/MC/MCAsmMacro.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/Support/Casting.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace cfi;
using namespace llvm;

/// For each address that an instruction names, whether it is in the module.
static StringMap<bool> findAddresses(const AsmListing &Listing) {
  StringMap<bool> Near;
  for (const auto &[Section, Statements] : Listing.Sections)
    for (const AsmStatement &S : Statements) {
      if (!S.Is64Bit || Listing.directTarget(S))
        continue;
      for (const MCOperand &Operand : S.Inst)
        if (const MCSymbolRefExpr *Ref =
                Operand.isExpr() ? referenceIn(Operand.getExpr()) : nullptr;
            Ref && !Ref->getSymbol().isVariable()) {
          const auto &Symbol = cast<MCSymbolELF>(Ref->getSymbol());
          Near[Symbol.getName()] = !Listing.from(&Symbol).empty() ||
                                   Symbol.getVisibility() == ELF::STV_HIDDEN;
        }
    }
  return Near;
}

static bool isQuadRegister(StringRef Operand) {
  static const Regex Register("^%r([a-d]x|[sd]i|bp|[0-9]+)$");
  return Register.match(Operand);
}

/// What should replace \p Text, an instruction, or nothing.
static std::optional<std::string> rewrite(StringRef Text,
                                          const StringMap<bool> &Near) {
  // The parts: what precedes, $, name, offset, (%rip), and what follows.
  static const Regex Form(
      "^([a-z][a-z0-9]*[ \t]+([^,(]*,[ "
      "\t]*)*)(\\$?)([[:alpha:]_.][[:alnum:]_.]*)"
      "([ \t]*[-+][ \t]*[0-9][[:alnum:]]*)?(\\(%rip\\))?[ \t]*(,.*)?$");
  SmallVector<StringRef> Parts;
  if (!Form.match(Text, &Parts) || !Near.contains(Parts[4]))
    return std::nullopt;
  StringRef Before = Parts[1], Name = Parts[4], Offset = Parts[5],
            After = Parts[7], Mnemonic = Before.take_until(isSpace);
  bool Immediate = !Parts[3].empty(), Relative = !Parts[6].empty(),
       IsNear = Near.lookup(Name);
  if (Mnemonic.starts_with("j") || Mnemonic.starts_with("call") ||
      Mnemonic.starts_with("loop") || Mnemonic.starts_with("movabs") ||
      (IsNear && Relative))
    return std::nullopt;
  if (IsNear && !Immediate)
    return (Before + Name + Offset + "(%rip)" + After).str();

  StringRef Last = After.substr(1).trim();
  bool Loads = is_contained({"mov", "movq", "lea", "leaq"}, Mnemonic) &&
               isQuadRegister(Last);
  // A macro's argument may be any register.
  if (!Loads && (Text.contains("%rsp") || Text.contains('\\') ||
                 Mnemonic.starts_with("push") || Mnemonic.starts_with("pop")))
    return std::nullopt;
  // No instruction uses either of these without naming it.
  StringRef Register = Loads ? Last : Text.contains("%r11") ? "%r10" : "%r11";
  if (!Loads && Text.contains(Register))
    return std::nullopt;

  std::string Code =
      formatv(IsNear ? "leaq {0}(%rip), {1}" : "movq {0}@GOTPCREL(%rip), {1}",
              Name, Register);
  if (!Offset.empty())
    Code += formatv("; leaq 0{0}({1}), {1}", Offset, Register);
  if (!Loads || !Immediate)
    Code += formatv(Immediate ? "; {0}{1}{2}" : "; {0}({1}){2}", Before,
                    Register, After);
  return Loads ? Code
               : formatv("pushq {0}; {1}; popq {0}", Register, Code).str();
}

std::string cfi::makePositionIndependent(StringRef Source, StringRef SourceName,
                                         ArrayRef<std::string> IncludeDirs) {
  AsmListing Listing(Source, SourceName, IncludeDirs);
  StringMap<bool> Near = findAddresses(Listing);
  std::string Out;
  const char *Done = Source.begin();
  bool AfterPrefix = false;
  Listing.forEachStatement(Source, [&](ArrayRef<AsmToken> Tokens) {
    while (Tokens.size() >= 2 && Tokens[1].is(AsmToken::Colon))
      Tokens = Tokens.drop_front(2);
    if (Tokens.empty())
      return;
    // A prefix by itself would apply to the first of the new instructions.
    static const Regex Prefix("^(lock|rep[a-z]*|data16|addr32|rex64|[c-gs]s)$",
                              Regex::IgnoreCase);
    if (std::exchange(AfterPrefix, Prefix.match(Tokens.back().getString()) &&
                                       Prefix.match(Tokens[0].getString())) ||
        none_of(Tokens, [&](const AsmToken &T) {
          return Near.contains(T.getString());
        }))
      return;
    const char *Begin = Tokens[0].getString().begin();
    const char *End = Tokens.back().getString().end();
    if (std::optional<std::string> New =
            rewrite(StringRef(Begin, End - Begin), Near)) {
      Out.append(Done, Begin).append(*New);
      Done = End;
    }
  });
  return Out.append(Done, Source.end());
}
