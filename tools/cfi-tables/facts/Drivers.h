//===- Drivers.h - Which methods a driver has, and which parents ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A device is followed as the token of the driver that it has. Drivers, their
// method tables and their buses are all initialized variables, so what such a
// token leads to can be stated as facts about its parts:
//
//   Tables     the driver's method table, and those of its bases
//   Parent     the drivers that its device's parent can have
//   Children   the drivers that are declared for its device's children
//   Receivers  the drivers whose devices its methods are called on
//   Namesakes  the drivers that can attach what is declared for its name
//
// A table has a part for each method, and Receivers too. Whatever is put
// together at run time falls back on one token that stands for every driver.

#ifndef CFI_FACTS_DRIVERS_H
#define CFI_FACTS_DRIVERS_H

#include "facts/Unit.h"

namespace cfi {

class Drivers {
public:
  /// Takes the facts of the unit's drivers, tables and attachments.
  Drivers(Unit &U, const llvm::Module &M);

  /// The token for a device of which nothing is known.
  Node any();
  /// The token for the drivers that are put together at run time.
  Node assembled();
  /// The token of a value that is a driver's address, or 0.
  Node driver(const llvm::Value *V);
  /// The drivers that can attach what is declared for a bus of this name.
  Node bus(llvm::StringRef Name);
  /// Says that a driver may be given to children of the devices in \p Parents.
  void attach(Node Driver, Node Parents);
  /// A token for a child, of any driver that it can be given.
  Node childOf(Node Parents, const llvm::Twine &Name);
  /// Says that from now on any device may have any driver.
  void giveUp();

  /// The key that a function names, if \p Callee has just the methods for it.
  const llvm::GlobalValue *keyFor(const llvm::Function &F, Node Callee);
  /// Fills \p Dst with the methods for a key of the devices in \p Receiver.
  void lookUp(Node Dst, Node Receiver, const llvm::GlobalValue &Key);

  /// Whether \p Callee has the methods that are called on a driver's buses.
  bool identifies(Node Callee) const { return Callee == Identify; }

  /// Whether a value is the address of STRUCT.FIELD in some object.
  bool isField(const llvm::Value *V, llvm::StringRef Field);

private:
  using Variable = llvm::GlobalVariable;

  std::optional<uint64_t> offsetOf(llvm::StringRef Field);
  void placeAt(const Variable &V);
  Node token(const Variable &V);
  Node method(Node Table, const llvm::GlobalValue &Key);
  Node busNamedBy(const llvm::Constant *Address);
  Node looseTables();
  bool isA(const Variable &V, llvm::StringRef Field);
  const llvm::Constant *wordAt(const llvm::Constant *C, uint64_t Offset);
  const llvm::Constant *field(const Variable &V, llvm::StringRef Field);
  void addEntries(const Variable &Key);
  void addDriver(const Variable &Driver, const Variable &Table);
  void addBases(const Variable &Driver, const llvm::Constant &Bases, Node Bus);
  void addAttachment(const Variable &Record);
  bool escapes(const Variable &V);

  Unit &U;
  Facts &Out;
  const Rules::DeviceRules &R;
  const Unit::Split *Methods = nullptr;
  Node Identify = 0;
  llvm::DenseSet<const Variable *> MethodTables, Classes;
  /// Each variable with another that holds its address for a known purpose.
  llvm::DenseSet<std::pair<const Variable *, const llvm::User *>> Understood;
};

} // namespace cfi

#endif
