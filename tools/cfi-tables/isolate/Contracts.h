//===- Contracts.h - The annotations of the kernel's interface ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// lxfi(5) defines the language. Prototypes and expressions stay C, which clang
// checks when Hooks.cpp has put them back together.

#ifndef CFI_ISOLATE_CONTRACTS_H
#define CFI_ISOLATE_CONTRACTS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <deque>
#include <optional>
#include <string>
#include <vector>

namespace cfi::isolate {

struct File {
  std::string Path;
  std::string Directives; ///< For the preprocessor.
};

struct Origin {
  const File *In = nullptr;
  unsigned Line = 0;

  std::string place() const;
  /// A #line directive, on a line of its own.
  std::string directive() const;
};

/// Some capabilities.
struct Caps {
  enum Kind {
    Write,
    Fields,
    Held,
    Ref,
    Call,
    Slot,
    Pointer,
    Iterated
  } Is = Write;
  /// A REF's or a pointer's type, the entry of a CALL or SLOT, or an iterator.
  std::string Name;
  std::vector<std::string> Arguments;
  Origin At;
};

struct Action {
  enum Kind {
    Copy,
    Transfer,
    Check,
    Lend,
    Alias,
    Revoke,
    Seal,
    Require,
    Found
  } Is = Check;
  std::vector<std::string> Conditions;
  Caps What; ///< For the last two, its one argument is the expression.
  std::string Text;
};

struct Contract {
  enum Kind {
    Function, ///< The kernel's, which a module calls.
    Inline,   ///< The same, in a header.
    Entry,    ///< A pointer through which the kernel calls a module.
    Inside,   ///< A module's own, which runs as the global principal.
  } Is = Function;
  enum Who { Shared, Global, New, Caller, Named, Holder } Principal = Shared;

  std::string Name, Result, PrincipalName;
  std::vector<std::string> Parameters; ///< Declarations, without "...".
  size_t Fixed = 0;                    ///< How many come before it.
  bool Variadic = false;
  bool Exported = false; ///< An entry that is a function, not a pointer.
  /// For a pointer that a module calls, the struct that must hold it.
  std::string From;
  std::vector<std::string> Kept; ///< The expressions of its old(...).
  std::vector<std::string> Also; ///< An entry's other names.
  std::vector<Action> Pre, Post;
  Origin At;
  uint64_t Hash = 0; ///< Of its name.
  unsigned Number = 0;

  std::optional<unsigned> parameter(llvm::StringRef Name) const;
};

struct Iterator {
  std::string Parameters;
  /// C, each piece but the last followed by a cap().
  std::vector<std::string> Pieces;
  std::vector<Caps> Yields;
  Origin At;
};

struct Contracts {
  /// Each path is a file, or a directory whose *.lxfi are all read.
  explicit Contracts(llvm::ArrayRef<std::string> Paths);
  Contracts(const Contracts &) = delete;

  /// The entry of that name, which \p At needs.
  const Contract &entry(llvm::StringRef Name, const Origin &At) const;
  /// For an entry named "function.parameter", those two.
  std::optional<std::pair<const Contract *, unsigned>>
  parameterOf(llvm::StringRef Entry) const;

  std::deque<File> Files;
  std::deque<Contract> All;
  llvm::StringMap<const Contract *> Functions, Entries;
  llvm::StringMap<Iterator> Iterators;
  /// By function, the entry that it may be.
  llvm::StringMap<std::pair<std::string, Origin>> Implements;
  /// By variable of the kernel's, the type of REF that naming it gives.
  llvm::StringMap<std::string> Variables;
  /// Structs whose variables are the kernel's, and those it never calls
  /// through.
  llvm::StringSet<> Objects, Private;
};

/// Whether the name of a node or an entry has the form STRUCT.FIELD.
bool isField(llvm::StringRef Name);

/// The type of a REF.
uint64_t refType(llvm::StringRef Name);

} // namespace cfi::isolate

#endif
