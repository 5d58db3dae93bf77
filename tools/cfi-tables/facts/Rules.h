//===- Rules.h - What the analysis is told about a code base --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A rules file has one rule per line. cfi-tables(1) describes each.

#ifndef CFI_FACTS_RULES_H
#define CFI_FACTS_RULES_H

#include "facts/StateRules.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/VersionTuple.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cfi {

struct Rules {
  static Rules read(llvm::ArrayRef<std::string> Paths);

  /// Whether a function kept in a plain word, a void * or an integer, is taken
  /// to be read back from that word by name or by a pointer of its type.
  bool TypedWords = false;

  /// Of the code base, or empty.
  llvm::VersionTuple Version;

  /// A function whose effect on pointers is stated, not analysed.
  struct Model {
    enum { Inert, Allocator, Reallocator, Copy, Return, Lookup } Kind;
    /// Argument numbers: Copy has destination, source and size.
    llvm::SmallVector<unsigned, 3> Arguments;
  };
  llvm::StringMap<Model> Models;

  /// A field whose contents are told apart by the variable that a sibling
  /// field points to.
  struct Split {
    std::string Field, KeyField;
  };
  std::vector<Split> Splits;

  /// How devices get their drivers, whose methods are the first split field.
  /// The strings are STRUCT.FIELD.
  struct DeviceRules {
    /// The structs whose pointers are followed. None turns this off.
    std::vector<std::string> Structs;
    std::string Table;                ///< Where a device's methods are found.
    std::string Name, Methods, Bases; ///< Of a driver.
    std::string Bus, Driver;          ///< Of an attachment.
    std::string Detached;             ///< The driver of a device that has none.
    std::string Identify; ///< The key whose methods get a driver and its bus.
    llvm::StringSet<> AboutChild; ///< Keys whose methods get a bus and a child.
    enum class Role {
      Parent,    ///< Returns a device's parent.
      Child,     ///< Returns one of its children.
      Children,  ///< Leaves an array of them in its second argument.
      Bus,       ///< Returns the bus of a name.
      Rearrange, ///< Changes which bus inherits from which.
      Bind,      ///< Gives a device a driver.
      Attach,    ///< Offers a driver to a bus.
    };
    llvm::StringMap<Role> Roles;
  } Devices;

  /// A function that files a callback under a name. Callers of the callback
  /// read it from the field Prefix + name + Suffix.
  struct Registry {
    unsigned Name, Callback;
    std::string Prefix, Suffix;
  };
  std::map<std::string, Registry, std::less<>> Registries;

  /// A flow that no source shows, between nodes as explain names them.
  struct Flow {
    std::string Place, From, To;
  };
  std::vector<Flow> Flows;

  struct Interposition {
    std::string Place, File, Function, Replacement;
    enum {
      Interpose,
      Replace, ///< The original is discarded.
      Gate,    ///< What is replaced is each indirect call in the function.
    } Kind;
  };
  std::vector<Interposition> Interpositions;
  StateRules State;

  /// Functions that are copied into their callers, each after its file.
  std::vector<std::pair<std::string, std::string>> Inlined;
  /// Targets that a thunk tries before its table.
  llvm::StringSet<> Likely;

  /// A return in assembly that goes where no call leads.
  struct Resumption {
    /// The code of From returns to the label At, or else to At's callers.
    std::string Place, From, At;
    bool Lands;
  };
  std::vector<Resumption> Resumptions;

  /// Functions outside a program that never leave by a jump to its code.
  llvm::StringSet<> Leaves;

  /// Whether a call asks who could have written its pointer, and the structs
  /// that no isolated module can have a part in.
  bool WriterSets = false;
  llvm::StringSet<> Unshared;

  /// Symbols whose indirect transfers, or returns, are left alone, and why.
  using Excuses = std::map<std::string, std::string, std::less<>>;
  Excuses Unguarded, Unchecked;
};

} // namespace cfi

#endif
