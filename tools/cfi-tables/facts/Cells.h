//===- Cells.h - The node that stands for each word of memory -------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A field is one node for all objects of its struct: the innermost struct that
// has a name. An array's elements share their nodes. Any other word belongs to
// its variable.

#ifndef CFI_FACTS_CELLS_H
#define CFI_FACTS_CELLS_H

#include "facts/Facts.h"
#include "facts/Types.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <functional>
#include <set>

namespace cfi {

/// A position within a variable, or within any object of a type.
struct Place {
  const CType *Root;
  Node Owner; ///< Owns the words that no named struct does.
  uint64_t Offset = 0;
  bool Anywhere = false; ///< The offset is not known.
  bool Scalar = false;   ///< Names a word, not a struct that starts with it.
};

struct Cell {
  Node Id; ///< 0 if the type carries no tokens.
  const CType *Type;
  uint64_t Offset; ///< From the root.
};

class Cells {
public:
  static constexpr uint64_t ToEnd = uint64_t(1) << 40;
  using Visitor = llvm::function_ref<void(const Cell &)>;

  Cells(Facts &Out, bool TypedWords) : TypedWords(TypedWords), Out(Out) {}

  /// The place for any object of a type.
  Place anyObject(const CType *T);

  /// Visits the words within \p Size bytes of a place.
  void visit(const Place &At, uint64_t Size, Visitor Visit);

  /// Visits the types that start at a place, outermost first.
  void enclosing(const Place &At,
                 llvm::function_ref<void(const CType *)> Visit);

  /// Whether a place is in an array whose elements have that size.
  bool indexes(const Place &At, uint64_t Stride);

  /// Sends what the words at \p From hold to those they overlay at \p To.
  void copy(const Place &To, const Place &From, uint64_t Size,
            bool Reused = false);

  /// The memory at \p At is used as a \p T.
  void overlay(const Place &At, const CType *T);

  /// The words that an untyped pointer to this struct is taken to reach.
  llvm::ArrayRef<Cell> exposed(const CType *T);

  /// The named structs inside \p T, not at its start, that hold one of its
  /// words.
  llvm::SmallVector<const CType *, 2> nesting(const CType *T, const Cell &C);

  /// Told of two pointers to data, of which the second is read as the first.
  std::function<void(const CType *, const CType *)> Reinterpreted;

  /// See Rules::TypedWords.
  const bool TypedWords;

private:
  struct Path;
  void descend(const CType *T, Path At, uint64_t Begin, uint64_t End,
               Visitor Visit);
  void containing(const CType *T, uint64_t Offset,
                  llvm::function_ref<void(const CType *, uint64_t)> Visit);
  bool alike(const Place &A, const Place &B, uint64_t Size);
  void joinMembers(const CType *Union);

  Facts &Out;
  llvm::DenseMap<const CType *, std::vector<Cell>> Exposed;
  llvm::DenseSet<const CType *> Joined;
  std::set<std::tuple<const CType *, Node, uint64_t, const CType *>> Overlaid;
};

} // namespace cfi

#endif
