//===- Unit.h - State shared while one module's facts are taken -----------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_FACTS_UNIT_H
#define CFI_FACTS_UNIT_H

#include "facts/Memory.h"
#include "facts/Rules.h"

#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace cfi {

/// Knows the module's globals and constants.
class Unit {
public:
  /// A Rules::Split whose struct this unit describes.
  struct Split {
    Node Field;
    int64_t KeyDistance; ///< From the field to its key.
    llvm::StringRef KeyStruct;
  };

  Unit(llvm::Module &M, const Rules &R, bool Hosted, Facts &Out);

  /// The record of a function, an ifunc or an alias of either.
  Function &function(const llvm::GlobalValue &Global);
  Word constant(const llvm::Constant *C);
  /// The address that a GEP computes from \p Base.
  Word address(Word Base, const llvm::GEPOperator &GEP);
  /// Stores each pointer in a constant, which lies at \p To.
  void initialize(const Word &To, const llvm::Constant *C);
  void define(const llvm::GlobalVariable &Variable);

  /// The result of a modelled call, given the model's operands.
  Word applyModel(const Rules::Model &Model,
                  llvm::function_ref<Word(unsigned)> Operand, uint64_t Length);

  /// The split that governs the word at a place, or null.
  const Split *splitAt(const Word &Pointer);
  /// The node for one key of a split field; with no key, for all of them.
  Node keyed(const Split &S, const llvm::GlobalValue *Key);

  /// Whether a function is small enough to be analysed anew at each call.
  bool isWrapper(const llvm::Function &F);

  const Rules &R;
  const bool Hosted;
  const llvm::DataLayout &Sizes;
  Facts &Out;
  Types CTypes;
  Cells Layout;
  Memory Mem;

private:
  Place place(const llvm::GlobalVariable &Variable);

  llvm::SmallVector<Split, 1> Splits;
  llvm::DenseMap<const llvm::Function *, bool> Wrappers;
  llvm::DenseMap<const llvm::GlobalValue *, size_t> Functions;
  llvm::DenseMap<const llvm::GlobalVariable *, Place> Variables;
};

/// Takes the facts of one function's body.
void extractBody(Unit &U, llvm::Function &F);

/// Whether a value of this IR type has room for a pointer.
bool holdsPointer(llvm::Type *T);

} // namespace cfi

#endif
