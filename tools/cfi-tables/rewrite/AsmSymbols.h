//===- AsmSymbols.h - What the symbols of an assembly file are ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Tells code from data, finds whose address the file takes, and gives each
// symbol the node by which other units know it.

#ifndef CFI_REWRITE_ASMSYMBOLS_H
#define CFI_REWRITE_ASMSYMBOLS_H

#include "facts/Facts.h"
#include "rewrite/AsmListing.h"

#include "llvm/ADT/SetVector.h"

namespace cfi {

/// An instruction's memory operand.
struct AsmAddress {
  unsigned Begin = 0, End = 0; ///< Its place among the MCInst's operands.
  llvm::MCRegister Base, Index, Segment;
  const llvm::MCSymbolRefExpr *Reference = nullptr;
  std::optional<int64_t> Offset; ///< From Reference, or else from Base.
  /// Whether the operand is lea's, or a GOT entry: its value is an address.
  bool IsValue = false;
};

std::optional<AsmAddress> addressIn(const AsmListing &Listing,
                                    const llvm::MCInst &Inst);

class AsmSymbols {
public:
  /// Fills F.Functions.
  AsmSymbols(const AsmListing &Listing, Facts &F);

  /// Whether this file defines \p Symbol, as code.
  bool isCode(const llvm::MCSymbol *Symbol) const;
  /// Whether \p Label is called, or may be from another file.
  bool beginsFunction(const llvm::MCSymbol *Label) const;
  bool isTaken(const llvm::MCSymbol *Symbol) const {
    return Taken.contains(Symbol);
  }
  /// The labels whose address is taken, in the function that holds \p S.
  llvm::SmallVector<const llvm::MCSymbol *>
  takenLabelsAround(const AsmStatement &S) const;

  /// A name for \p Symbol. A numeric label gets one that the source lacks.
  std::string name(const llvm::MCSymbol *Symbol) const;
  Node function(const llvm::MCSymbol *Symbol) const;
  Node variable(const llvm::MCSymbol *Symbol) const;
  /// Puts the address of \p Symbol in \p Dst.
  void addAddress(Node Dst, const llvm::MCSymbol *Symbol) const;

  /// The code whose address is taken and that has no global symbol.
  std::vector<const llvm::MCSymbol *> LocalTargets;

private:
  void findUses(const AsmStatement &S);
  bool isLocal(const llvm::MCSymbol *Symbol) const;
  bool isForeign(const llvm::MCSymbol *Symbol) const;

  const AsmListing &Listing;
  Facts &F;
  llvm::SetVector<const llvm::MCSymbol *> Taken, Called, JumpedTo;
};

/// What the global alias \p Symbol stands for, or else \p Symbol.
const llvm::MCSymbol *resolveAlias(const llvm::MCSymbol *Symbol);

bool isWeak(const llvm::MCSymbol *Symbol);

/// Whether a running program can read \p Section.
bool isLoaded(const llvm::MCSection *Section);

} // namespace cfi

#endif
