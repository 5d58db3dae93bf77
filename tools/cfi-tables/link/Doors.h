//===- Doors.h - Where foreign kernel code may meet a binary --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// cfi_door.h says what the loader makes of these facts.

#ifndef CFI_LINK_DOORS_H
#define CFI_LINK_DOORS_H

#include "facts/Facts.h"

namespace cfi {

class Linked;
struct Rules;

class Doors {
public:
  explicit Doors(const Rules &R) : R(R) {}

  void addKernelUnit(const Linked &Object, llvm::StringRef Path);
  void addModule(const Linked &Draft, const Facts &All);

  /// The facts that fill the doors, in the loader's order.
  std::vector<cfi_fact> facts(const Facts &All) const;

  /// Whether the module links a vendor's objects.
  bool Mixed = false;

private:
  void addSymbols(const Linked &Binary, Node Group, bool Module);
  void addStructs(const Facts &Of, Node Group);
  llvm::StringRef structOf(Node Id, llvm::StringRef Name) const;
  std::pair<llvm::StringRef, llvm::StringRef> keyOf(llvm::StringRef Name) const;

  struct Symbol {
    Node Door, Function, Variable;
  };

  const Rules &R;
  std::vector<Symbol> Symbols;
  llvm::StringMap<Node> Directories;
  /// Pairs of a door and another that it leads to.
  llvm::DenseSet<std::pair<Node, Node>> Leads;
};

/// What foreign code does with whatever is behind its doors.
std::vector<cfi_fact> foreignFlows();

} // namespace cfi

#endif
