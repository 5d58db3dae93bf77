//===- AsmReturns.cpp - Who can reach each return in assembly -------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Follows control from each entry up to its returns and to other entries. Code
// whose address is taken on the way counts as jumped to: that is how a fault
// handler comes to return for the function that installed it.
//
// A call within the file follows no convention, so whatever it can return from
// gets the check that changes no register.

#include "rewrite/AsmReturns.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace cfi {

std::string asBytes(StringRef Code) {
  return ".byte " +
         join(map_range(Code.bytes(), [](uint8_t B) { return utostr(B); }),
              ",");
}

std::string spellReturns(StringRef Source) {
  static const Regex Disguised(
      "(^|[:;])[ \t]*(\\.byte[ \t]+0xf3[ \t]*,[ \t]*0xc3|rep[ez]?[ \t;]+retq?)"
      "[ \t\r]*($|[;#/])",
      Regex::Newline | Regex::IgnoreCase);
  std::string Out;
  for (StringRef Line : split(Source, '\n')) {
    SmallVector<StringRef, 4> Parts;
    bool Likely = Line.contains_insensitive("c3") || Line.contains("rep");
    if (Likely && Disguised.match(Line, &Parts))
      Out.append(Line.begin(), Parts[2].begin())
          .append("ret")
          .append(Parts[2].end(), Line.end());
    else
      Out += Line;
    Out += '\n';
  }
  return Out;
}

Node AsmReturns::label(const MCSymbol *Symbol) const {
  return thunkLabel(Symbol->getName()).value_or(Symbols.function(Symbol));
}

/// The label in this file that a symbol stands for, if any.
const MCSymbol *AsmReturns::labelHere(const MCSymbol *Symbol) const {
  Symbol = resolveAlias(Symbol);
  return Listing.from(Symbol).empty() ? nullptr : Symbol;
}

void AsmReturns::lead(Node From, Node To) {
  if (From == To || is_contained(Following[From], To))
    return;
  Following[From].push_back(To);
  Leads += leadDirective(From, To);
}

/// Whether a .size comes before the next instruction.
bool AsmReturns::endsFunction(const AsmStatement &S) const {
  ArrayRef<AsmStatement> Rest =
      Listing.after(S).drop_while([](auto &Next) { return Next.Symbol; });
  return Rest.empty() || any_of(Listing.Ends, [&](const auto &Sized) {
           return S.Position < Sized.second && Sized.second <= Rest[0].Position;
         });
}

void AsmReturns::walk(const MCSymbol *Entry) {
  Node From = label(Entry);
  DenseSet<unsigned> Seen;
  SmallVector<ArrayRef<AsmStatement>> Paths{Listing.from(Entry)};
  while (!Paths.empty())
    for (const AsmStatement &S : Paths.pop_back_val()) {
      if (!Seen.insert(S.Position).second)
        break;
      if (S.Symbol && S.Symbol != Entry && Entries.contains(S.Symbol)) {
        lead(From, label(S.Symbol));
        break;
      }
      if (S.Kind != AsmStatement::Instruction)
        continue;

      const MCSymbol *Target = Listing.directTarget(S);
      bool Calls = Listing.describe(S.Inst).isCall();
      if (Listing.isReturn(S)) {
        Reaching[&S].push_back(From);
      } else if (Target && !Calls) {
        if (const MCSymbol *Here = labelHere(Target))
          Paths.push_back(Listing.from(Here));
        // Another file's definition replaces a weak one.
        if (!labelHere(Target) || isWeak(Target))
          lead(From, label(Target));
      } else if (Listing.isIndirect(S) && !Calls) {
        if (Node Set = Sets.lookup(&S))
          lead(From, Set);
        for (const MCSymbol *Label : Symbols.takenLabelsAround(S))
          lead(From, label(Label));
      } else if (!Target) {
        for (const MCOperand &Operand : S.Inst)
          if (const MCSymbolRefExpr *Ref =
                  Operand.isExpr() ? referenceIn(Operand.getExpr()) : nullptr;
              Ref && Entries.contains(&Ref->getSymbol()))
            lead(From, label(&Ref->getSymbol()));
      }
      if (Listing.endsPath(S.Inst) || (Calls && endsFunction(S)))
        break;
    }
}

AsmReturns::AsmReturns(const AsmListing &Listing, const AsmSymbols &Symbols,
                       const DenseMap<const AsmStatement *, Node> &Sets,
                       ReturnForm Usual)
    : Listing(Listing), Symbols(Symbols), Sets(Sets), Usual(Usual) {
  for (const auto &[Section, Statements] : Listing.Sections)
    for (const AsmStatement &S : Statements) {
      if (S.Symbol && Symbols.isCode(S.Symbol) &&
          (Symbols.beginsFunction(S.Symbol) || Symbols.isTaken(S.Symbol)))
        Entries.insert(S.Symbol);
      const MCSymbol *Target = Listing.directTarget(S);
      if (Target && Listing.describe(S.Inst).isCall() && labelHere(Target)) {
        Entries.insert(labelHere(Target));
        Subroutines.insert(label(Target));
      }
    }
  for (const MCSymbol *Alias : Listing.Aliases) {
    const MCSymbol *Named = resolveAlias(Alias);
    if (!isGlobal(Alias) || Named == Alias)
      continue;
    lead(label(Alias), label(Named));
    if (Symbols.isCode(Named))
      Entries.insert(Named);
  }
  for (const MCSymbol *Entry : Entries)
    walk(Entry);
  for (size_t I = 0; I < Subroutines.size(); ++I)
    Subroutines.set_union(Following.lookup(Subroutines[I]));

  // A return that several entries share takes a label of its own.
  for (auto &[Return, From] : Reaching) {
    if (From.size() == 1)
      continue;
    Node Own = 0;
    for (Node Entry : From)
      Own = cfi_flow_part(Own ^ Entry, 1) | CFI_CLASS_CODE;
    for (Node Entry : From) {
      lead(Entry, Own);
      if (Subroutines.contains(Entry))
        Subroutines.insert(Own);
    }
    From = {Own};
  }
}

std::string AsmReturns::check(const AsmStatement &Return) {
  auto It = Reaching.find(&Return);
  Node Own = It == Reaching.end() ? nodeId("<unreachable>", CFI_CLASS_CODE)
                                  : It->second.front();
  // A check is long, and routines such as memcpy have ten ways out.
  std::string Shared = ".Lcfi.return." + utohexstr(Own);
  if (It != Reaching.end() && !Checked.insert(Own).second)
    return "jmp " + Shared;
  ReturnCheck Code(Subroutines.contains(Own) ? ReturnForm::Transparent : Usual,
                   Own, Own);
  return (It == Reaching.end() ? "" : Shared + ": ") + asBytes(Code.Before) +
         "; call " + Code.Callee.str() + "; " + asBytes(Code.After);
}

std::string AsmReturns::afterCall(const AsmStatement &Call) const {
  const MCSymbol *Target = Listing.directTarget(Call);
  // A call to the next instruction only reads its address.
  for (const AsmStatement &Next : Listing.after(Call)) {
    if (!Next.Symbol)
      break;
    if (Next.Symbol == Target && !isGlobal(Target))
      return "";
  }
  return "; " + asBytes(marker(label(Target), labelHere(Target)));
}

} // namespace cfi
