//===- AsmSymbols.cpp - What the symbols of an assembly file are ----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "rewrite/AsmSymbols.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCSectionELF.h"
#include "llvm/MC/MCValue.h"
#include "llvm/Support/Casting.h"

using namespace llvm;

namespace cfi {

static bool hasFunctionType(const MCSymbol *Symbol) {
  return cast<MCSymbolELF>(Symbol)->getType() == ELF::STT_FUNC;
}

const MCSymbol *resolveAlias(const MCSymbol *Symbol) {
  if (!Symbol->isVariable())
    return Symbol;
  const auto *Ref = referenceIn(Symbol->getVariableValue(/*SetUsed=*/false));
  return Ref ? resolveAlias(&Ref->getSymbol()) : Symbol;
}

bool isWeak(const MCSymbol *Symbol) {
  return cast<MCSymbolELF>(Symbol)->getBinding() == ELF::STB_WEAK;
}

bool isLoaded(const MCSection *Section) {
  return cast<MCSectionELF>(Section)->getFlags() & ELF::SHF_ALLOC;
}

std::optional<AsmAddress> addressIn(const AsmListing &Listing,
                                    const MCInst &Inst) {
  // An operand is base, scale, index, displacement and segment. That of movabs
  // has only the last two, and those of string instructions have neither.
  constexpr unsigned Full = 5;
  AsmAddress A;
  if (Listing.opcodeName(Inst).starts_with("LEA") &&
      Inst.getNumOperands() == 1 + Full) {
    A.Begin = 1;
    A.End = 1 + Full;
    A.IsValue = true;
  } else {
    ArrayRef<MCOperandInfo> Operands = Listing.describe(Inst).operands();
    auto IsMemory = [](const MCOperandInfo &Info) {
      return Info.OperandType == MCOI::OPERAND_MEMORY;
    };
    A.Begin = find_if(Operands, IsMemory) - Operands.begin();
    A.End = A.Begin + count_if(Operands, IsMemory);
  }
  if (A.End - A.Begin < 2 || Inst.getOperand(A.End - 2).isReg())
    return std::nullopt;

  if (A.End - A.Begin == Full) {
    A.Base = Inst.getOperand(A.Begin).getReg();
    A.Index = Inst.getOperand(A.Begin + 2).getReg();
  }
  A.Segment = Inst.getOperand(A.End - 1).getReg();
  const MCOperand &Displacement = Inst.getOperand(A.End - 2);
  if (Displacement.isImm()) {
    A.Offset = Displacement.getImm();
    return A;
  }
  MCValue Value;
  if (Displacement.getExpr()->evaluateAsRelocatable(Value, nullptr, nullptr) &&
      !Value.getSymB())
    A.Offset = Value.getConstant();
  A.Reference = referenceIn(Displacement.getExpr());
  A.IsValue |= A.Reference && is_contained({MCSymbolRefExpr::VK_GOT,
                                            MCSymbolRefExpr::VK_GOTPCREL,
                                            MCSymbolRefExpr::VK_GOTTPOFF},
                                           A.Reference->getKind());
  return A;
}

AsmSymbols::AsmSymbols(const AsmListing &Listing, Facts &F)
    : Listing(Listing), F(F) {
  SetVector<const MCSymbol *> All(Listing.Aliases.begin(),
                                  Listing.Aliases.end());
  for (const auto &[Section, Statements] : Listing.Sections) {
    if (!isLoaded(Section))
      continue;
    for (const AsmStatement &S : Statements) {
      findUses(S);
      if (S.Symbol)
        All.insert(S.Symbol);
    }
  }
  All.set_union(Taken);
  All.set_union(Called);
  All.set_union(JumpedTo);

  for (const MCSymbol *Symbol : All) {
    uint32_t Flags = 0;
    if (isForeign(Symbol)) {
      if (isTaken(Symbol))
        Flags |= Function::Tentative;
    } else if (isCode(Symbol) && (isTaken(Symbol) || !isLocal(Symbol))) {
      Flags = Function::Defined;
      if (isTaken(Symbol))
        Flags |= Function::Taken;
      if (isLocal(Symbol)) {
        Flags |= Function::Local;
        LocalTargets.push_back(Symbol);
      }
    } else {
      continue;
    }
    if (isWeak(Symbol))
      Flags |= Function::Weak;
    F.Functions.push_back({function(Symbol), F.intern(name(Symbol)), 0, Flags});
  }
}

void AsmSymbols::findUses(const AsmStatement &S) {
  auto Take = [&](const MCExpr *E) {
    if (const MCSymbolRefExpr *Ref = referenceIn(E))
      Taken.insert(&Ref->getSymbol());
  };
  if (S.Kind == AsmStatement::Word)
    Take(S.Value);
  if (S.Kind != AsmStatement::Instruction)
    return;
  if (const MCSymbol *Target = Listing.directTarget(S)) {
    (Listing.describe(S.Inst).isCall() ? Called : JumpedTo).insert(Target);
    return;
  }
  std::optional<AsmAddress> Address = addressIn(Listing, S.Inst);
  for (auto [N, Operand] : enumerate(S.Inst))
    if (Operand.isExpr() &&
        (!Address || Address->IsValue || N != Address->End - 2))
      Take(Operand.getExpr());
}

bool AsmSymbols::isForeign(const MCSymbol *Symbol) const {
  return !Symbol->isVariable() && !Symbol->isTemporary() &&
         !Symbol->isCommon() && Symbol->isUndefined(/*SetUsed=*/false);
}

bool AsmSymbols::isLocal(const MCSymbol *Symbol) const {
  return !isForeign(Symbol) && !isGlobal(Symbol);
}

bool AsmSymbols::isCode(const MCSymbol *Symbol) const {
  Symbol = resolveAlias(Symbol);
  // Constant tables often lie among the code.
  for (const AsmStatement &S : Listing.from(Symbol))
    if (S.Kind != AsmStatement::Label)
      return S.Kind == AsmStatement::Instruction || hasFunctionType(Symbol);
  return false;
}

bool AsmSymbols::beginsFunction(const MCSymbol *Label) const {
  return hasFunctionType(Label) || !isLocal(Label) || Called.contains(Label);
}

SmallVector<const MCSymbol *>
AsmSymbols::takenLabelsAround(const AsmStatement &S) const {
  SmallVector<const MCSymbol *> Labels;
  for (const AsmStatement &Other : Listing.sectionOf(S)) {
    if (!Other.Symbol)
      continue;
    if (beginsFunction(Other.Symbol)) {
      if (Other.Position > S.Position)
        break;
      Labels.clear();
    } else if (isTaken(Other.Symbol) && isCode(Other.Symbol)) {
      Labels.push_back(Other.Symbol);
    }
  }
  return Labels;
}

std::string AsmSymbols::name(const MCSymbol *Symbol) const {
  ArrayRef<AsmStatement> Label = Listing.from(Symbol);
  if (!Label.empty() && (Label[0].Spelling || Symbol->getName().empty()))
    return ".Lcfi.label." + std::to_string(Label[0].Position);
  return Symbol->getName().str();
}

Node AsmSymbols::function(const MCSymbol *Symbol) const {
  return F.function(name(Symbol), isLocal(Symbol));
}

Node AsmSymbols::variable(const MCSymbol *Symbol) const {
  return F.variable(name(Symbol), isLocal(Symbol));
}

void AsmSymbols::addAddress(Node Dst, const MCSymbol *Symbol) const {
  if (isTaken(Symbol) && (isCode(Symbol) || isForeign(Symbol)))
    F.token(Dst, function(Symbol));
  if (!isCode(Symbol))
    F.token(Dst, variable(Symbol));
  StringRef Name = Symbol->getName();
  if (Name.consume_front("__start_") || Name.consume_front("__stop_"))
    F.token(Dst, F.section(Name));
}

} // namespace cfi
