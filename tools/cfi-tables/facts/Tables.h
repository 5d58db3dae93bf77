//===- Tables.h - Calls whose targets the unit's constants list -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A field's node holds what any object of its struct may. A pointer that is
// read from a constant table can be only what that table's initializer says.

#ifndef CFI_FACTS_TABLES_H
#define CFI_FACTS_TABLES_H

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace llvm {
class CallBase;
class Function;
class GlobalVariable;
class LazyValueInfo;
} // namespace llvm

namespace cfi {

struct Listed {
  llvm::SmallSetVector<const llvm::Function *, 8> Targets;
  /// The first table on the way to them; null if the code names them itself.
  const llvm::GlobalVariable *Table = nullptr;

  /// A name for these targets of a pointer that is otherwise called \p Pointer.
  std::string name(llvm::StringRef Pointer) const;
  /// Whether a node has such a name, and so holds just its table's entries.
  static bool isName(llvm::StringRef Name) { return Name.contains(" in "); }
};

/// Every function that an indirect call can reach, if constants alone tell.
///
/// Before optimisation a subscript stays within its array, as C requires. After
/// it that no longer holds, and \p Ranges must be given to bound subscripts.
std::optional<Listed> listedTargets(llvm::CallBase &Call,
                                    llvm::LazyValueInfo *Ranges = nullptr);

} // namespace cfi

#endif
