//===- AsmReturns.h - Who can reach each return in assembly ---------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_ASMRETURNS_H
#define CFI_REWRITE_ASMRETURNS_H

#include "rewrite/AsmSymbols.h"
#include "rewrite/ReturnForms.h"

namespace cfi {

class AsmReturns {
public:
  /// \p Sets has the node of each indirect transfer.
  AsmReturns(const AsmListing &Listing, const AsmSymbols &Symbols,
             const llvm::DenseMap<const AsmStatement *, Node> &Sets,
             ReturnForm Usual);

  /// The text that takes the place of a ret. Those of one label share a check.
  std::string check(const AsmStatement &Return);
  /// The text that follows a direct call; none if nothing can return to it.
  std::string afterCall(const AsmStatement &Call) const;
  /// Directives that record the leads.
  std::string Leads;

private:
  Node label(const llvm::MCSymbol *Symbol) const;
  const llvm::MCSymbol *labelHere(const llvm::MCSymbol *Symbol) const;
  bool endsFunction(const AsmStatement &S) const;
  void walk(const llvm::MCSymbol *Entry);
  void lead(Node From, Node To);

  const AsmListing &Listing;
  const AsmSymbols &Symbols;
  const llvm::DenseMap<const AsmStatement *, Node> &Sets;
  const ReturnForm Usual;
  /// Where control comes in by a call, a pointer or another file's jump.
  llvm::SetVector<const llvm::MCSymbol *> Entries;
  /// The entries that each return, and each other entry, is reached from.
  llvm::MapVector<const AsmStatement *, llvm::SmallVector<Node, 1>> Reaching;
  llvm::DenseMap<Node, llvm::SmallVector<Node, 1>> Following;
  /// What a call within the file can return from.
  llvm::SetVector<Node> Subroutines;
  llvm::DenseSet<Node> Checked;
};

/// Assembly for some bytes.
std::string asBytes(llvm::StringRef Code);

/// Spells each return that is written as bytes, or with a prefix, as "ret".
std::string spellReturns(llvm::StringRef Source);

} // namespace cfi

#endif
