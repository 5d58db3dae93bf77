//===- Drivers.cpp - Which methods a driver has, and which parents --------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Drivers.h"
#include "facts/Extract.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace cfi {

/// Visits the variables and instructions in which a constant appears.
static void forEachHolder(const Constant &C,
                          function_ref<void(const User *)> Visit) {
  for (const User *Holder : C.users())
    if (isa<Constant>(Holder) && !isa<GlobalValue>(Holder))
      forEachHolder(*cast<Constant>(Holder), Visit);
    else
      Visit(Holder);
}

static uint32_t keyOf(const GlobalValue &Key) {
  return Method | uint32_t(nodeId(symbolOf(Key)) >> CFI_CLASS_BITS);
}

std::optional<uint64_t> Drivers::offsetOf(StringRef Field) {
  auto [Struct, Name] = Field.split('.');
  if (const CType *T = U.CTypes.record(Struct))
    for (const CType::Member &Member : T->Members)
      if (Member.Name == Name)
        return Member.Offset;
  return std::nullopt;
}

bool Drivers::isField(const Value *V, StringRef Field) {
  auto *GEP = dyn_cast<GEPOperator>(V);
  APInt Offset(64, 0);
  return GEP &&
         U.CTypes.get(GEP->getSourceElementType())->Name ==
             Field.split('.').first &&
         GEP->accumulateConstantOffset(U.Sizes, Offset) &&
         offsetOf(Field) == Offset.getZExtValue();
}

/// Whether a variable is one or more of the struct that has a field.
bool Drivers::isA(const Variable &V, StringRef Field) {
  const CType *T = U.CTypes.get(V.getValueType());
  return (T->Element ? T->Element : T)->Name == Field.split('.').first;
}

const Constant *Drivers::wordAt(const Constant *C, uint64_t Offset) {
  if (Offset + WordSize > U.Sizes.getTypeAllocSize(C->getType()))
    return nullptr;
  return ConstantFoldLoadFromConst(const_cast<Constant *>(C),
                                   PointerType::getUnqual(C->getContext()),
                                   APInt(64, Offset), U.Sizes);
}

const Constant *Drivers::field(const Variable &V, StringRef Field) {
  std::optional<uint64_t> Offset = offsetOf(Field);
  return Offset && V.hasInitializer() ? wordAt(V.getInitializer(), *Offset)
                                      : nullptr;
}

void Drivers::placeAt(const Variable &V) {
  SmallVector<DIGlobalVariableExpression *, 1> Described;
  V.getDebugInfo(Described);
  if (!Described.empty())
    Out.Here = {Out.intern(Described[0]->getVariable()->getFilename()),
                Described[0]->getVariable()->getLine()};
}

Node Drivers::token(const Variable &V) {
  return Out.variable(symbolOf(V), V.hasLocalLinkage());
}

Node Drivers::any() {
  Node Id = Out.named("<any class>", CFI_CLASS_OBJECT);
  Out.token(Out.part(Id, Parent), Id);
  Out.token(Out.part(Id, Children), Id);
  Out.token(Out.part(Id, Tables), Id);
  return Id;
}

Node Drivers::assembled() {
  Node Id = Out.named("<class made at run time>");
  Out.mention(Out.part(Id, Children));
  return Id;
}

Node Drivers::driver(const Value *V) {
  auto *Driver = dyn_cast<Variable>(V);
  return Classes.contains(Driver) ? token(*Driver) : 0;
}

Node Drivers::bus(StringRef Name) {
  Node Id = Out.named("<bus " + Name + ">");
  Out.token(Id, assembled()); // Its name could be any.
  return Id;
}

static std::optional<StringRef> stringIn(const GlobalVariable &V) {
  auto *Text = dyn_cast_or_null<ConstantDataArray>(
      V.hasInitializer() ? V.getInitializer() : nullptr);
  if (!Text || !Text->isString())
    return std::nullopt;
  return Text->getAsString().split('\0').first;
}

/// Drivers for several buses often share a name that one unit defines.
Node Drivers::busNamedBy(const Constant *Address) {
  auto *V = dyn_cast_or_null<Variable>(Address);
  if (V && V->isDeclaration())
    return Out.part(token(*V), Namesakes);
  std::optional<StringRef> Name = V ? stringIn(*V) : std::nullopt;
  return Name ? bus(*Name) : 0;
}

void Drivers::attach(Node Driver, Node Parents) {
  Out.copy(Out.part(Driver, Parent), Parents);
  Node Holder = Out.temporary("&" + Out.nameOf(Driver));
  Out.token(Holder, Driver);
  if (Driver == assembled()) // Or one of those whose address code has.
    Out.copy(Holder, Out.named("<loose drivers>"));
  Out.store(Parents, Children, Holder);
}

/// An operator can give it any of those, whatever its name.
Node Drivers::childOf(Node Parents, const Twine &Name) {
  Node Id = Out.temporary(Name), Offered = Out.temporary(Name + "(drivers)");
  Out.token(Id, Id);
  Out.copy(Out.part(Id, Parent), Parents);
  Out.load(Offered, Parents, Children);
  // Those that may be given to any device, but not the token for all drivers.
  Out.copy(Offered, Out.part(any(), Children), PassCell);
  for (uint32_t Key : {Tables, Children})
    Out.load(Out.part(Id, Key), Offered, Key);
  return Id;
}

void Drivers::giveUp() { Out.token(Out.named("<unknown receivers>"), any()); }

/// The tables that any driver may turn out to have.
Node Drivers::looseTables() {
  Node Id = Out.named("<loose tables>");
  Out.load(Id, Out.named("<unknown receivers>"), Tables);
  return Id;
}

Node Drivers::method(Node Table, const GlobalValue &Key) {
  Node Id = cfi_flow_part(Table, keyOf(Key));
  Out.name(Id, Out.nameOf(Table) + "[" + symbolOf(Key) + "]");
  return Id;
}

void Drivers::lookUp(Node Dst, Node Receiver, const GlobalValue &Key) {
  Out.copy(method(any(), Key), U.keyed(*Methods, &Key));
  Node Always = Out.named("<every driver>[" + symbolOf(Key) + "]");
  Out.copy(Always, method(token(cast<Variable>(Key)), Key));
  Out.copy(Always, Methods->Field);
  Out.load(Always, looseTables(), keyOf(Key));
  Out.copy(Dst, Always);

  Node Found = Out.temporary(Out.nameOf(Receiver) + partName(Tables));
  Out.load(Found, Receiver, Tables);
  Out.load(Dst, Found, keyOf(Key));
}

const GlobalValue *Drivers::keyFor(const llvm::Function &F, Node Callee) {
  for (const Instruction &I : instructions(F))
    for (const Value *Operand : I.operand_values())
      if (auto *Key = dyn_cast<Variable>(Operand);
          Key && Methods && isA(*Key, Methods->KeyStruct))
        return Callee == U.keyed(*Methods, Key) ? Key : nullptr;
  return nullptr;
}

/// A key holds its own default method, as a table of one entry.
void Drivers::addEntries(const Variable &Key) {
  if (symbolOf(Key) == R.Identify)
    Identify = U.keyed(*Methods, &Key);
  for (const Use &InEntry : Key.uses()) {
    auto *Entry = dyn_cast<ConstantStruct>(InEntry.getUser());
    if (!Entry)
      continue;
    uint64_t Offset = U.Sizes.getStructLayout(Entry->getType())
                          ->getElementOffset(InEntry.getOperandNo());
    auto *Callee = dyn_cast_or_null<GlobalValue>(
        wordAt(Entry, Offset - Methods->KeyDistance));
    if (!Callee || !Callee->getValueType()->isFunctionTy())
      continue;
    Node Id = U.function(*Callee).Id, Receiver = Out.part(Id, DeviceArgument);
    forEachHolder(*Entry, [&](const User *Holder) {
      auto *Table = dyn_cast<Variable>(Holder);
      if (!Table)
        return giveUp();
      placeAt(*Table);
      U.Mem.assign(method(token(*Table), Key), U.constant(Callee));
      Node Served = Out.part(token(*Table), Receivers);
      if (Table == &Key)
        Out.token(Served, any());
      else
        MethodTables.insert(Table);
      Out.copy(Receiver, Served);
      if (symbolOf(Key) == R.Identify)
        Out.load(Out.part(Id, DeviceArgument + 1), Served, Parent);
      if (R.AboutChild.contains(symbolOf(Key)))
        Out.copy(Out.part(Id, DeviceArgument + 1),
                 childOf(Served, symbolOf(*Callee) + ":<child>"));
    });
  }
}

void Drivers::addBases(const Variable &Driver, const Constant &Bases,
                       Node Bus) {
  auto *List = dyn_cast<Variable>(&Bases);
  if (!List || !List->hasInitializer())
    return giveUp();
  for (uint64_t Offset = 0;; Offset += WordSize) {
    const Constant *Word = wordAt(List->getInitializer(), Offset);
    if (!Word || Word->isNullValue())
      return;
    auto *Base = dyn_cast<Variable>(Word);
    if (!Base)
      return giveUp();
    Node Id = token(Driver), Inherited = token(*Base);
    Out.copy(Out.part(Id, Tables), Out.part(Inherited, Tables));
    Out.copy(Out.part(Inherited, Receivers), Out.part(Id, Receivers));
    Out.copy(Out.part(Inherited, Namesakes), Bus);
    if (List->hasLocalLinkage() && all_of(List->users(), [](const User *In) {
          return isa<ConstantStruct>(In);
        }))
      Understood.insert({Base, List});
  }
}

void Drivers::addDriver(const Variable &Driver, const Variable &Table) {
  Node Bus = busNamedBy(field(Driver, R.Name));
  const Constant *Bases = field(Driver, R.Bases);
  if (!Bus || !Bases)
    return;
  Classes.insert(&Driver);
  Understood.insert({&Table, &Driver});

  Node Id = token(Driver);
  Out.token(Out.part(Id, Tables), token(Table));
  Out.token(Out.part(Id, Receivers), Id);
  Out.copy(Out.part(token(Table), Receivers), Out.part(Id, Receivers));
  Out.token(Bus, Id);
  Out.mention(Out.part(Id, Children));
  Out.copy(Bus, Out.part(Id, Namesakes));
  if (!Bases->isNullValue())
    addBases(Driver, *Bases, Bus);
}

void Drivers::addAttachment(const Variable &Record) {
  Node Bus = busNamedBy(field(Record, R.Bus));
  auto *Driver = dyn_cast_or_null<Variable>(field(Record, R.Driver));
  if (!Bus || !Driver || Record.getValueType()->isArrayTy())
    return giveUp();
  Understood.insert({Driver, &Record});
  // One that code fills in, or whose table is not a variable, is not a token.
  bool Described = Driver->isDeclaration() || Classes.contains(Driver);
  attach(Described ? token(*Driver) : assembled(), Bus);
}

bool Drivers::escapes(const Variable &V) {
  bool Escapes = false;
  forEachHolder(V, [&](const User *Holder) {
    auto *Call = dyn_cast<CallBase>(Holder);
    const llvm::Function *Callee = Call ? Call->getCalledFunction() : nullptr;
    Escapes |= !Understood.contains({&V, Holder}) && !isa<ICmpInst>(Holder) &&
               !(Callee && R.Roles.contains(symbolOf(*Callee)));
  });
  return Escapes;
}

Drivers::Drivers(Unit &U, const Module &M) : U(U), Out(U.Out), R(U.R.Devices) {
  if (U.R.Splits.empty())
    return;
  StringRef MethodField = U.R.Splits.front().Field;
  if (std::optional<uint64_t> Offset = offsetOf(MethodField)) {
    Place At =
        U.Layout.anyObject(U.CTypes.record(MethodField.split('.').first));
    At.Offset = *Offset;
    Methods = U.splitAt(Word::at(At));
  }
  // A method that code puts in a table may be called on any device.
  for (uint32_t Key : {uint32_t(DeviceArgument), DeviceArgument + 1})
    if (Methods)
      Out.store(Methods->Field, Key, Out.part(any(), Parent));

  for (const Variable &V : M.globals()) {
    if (Methods && isA(V, Methods->KeyStruct))
      addEntries(V);
    else if (isA(V, MethodField))
      MethodTables.insert(&V);
    else if (V.isDeclaration() && isA(V, R.Methods))
      Classes.insert(&V);
    if (auto Name = stringIn(V);
        Name && !V.hasLocalLinkage() &&
        all_of(*Name, [](char C) { return C > ' '; })) {
      Out.copy(bus(*Name), Out.part(token(V), Namesakes));
      Out.copy(Out.part(token(V), Namesakes), bus(*Name));
    }
  }
  for (const Variable &V : M.globals())
    if (auto *Table = dyn_cast_or_null<Variable>(field(V, R.Methods));
        MethodTables.contains(Table)) {
      placeAt(V);
      addDriver(V, *Table);
      if (symbolOf(V) == R.Detached)
        Out.token(looseTables(), token(*Table));
    } else if (V.hasInitializer() && isA(V, R.Methods)) {
      const Constant *Bases = field(V, R.Bases);
      if (!Bases || !Bases->isNullValue())
        giveUp();
      // Another unit's attachment takes it for a token.
      if (!V.hasLocalLinkage())
        attach(assembled(), Out.part(token(V), Parent));
    }
  for (const Variable &V : M.globals())
    if (V.hasInitializer() && isA(V, R.Bus)) {
      placeAt(V);
      addAttachment(V);
    }

  // Code that has the address of either may make any use of it.
  for (const Variable &V : M.globals()) {
    bool IsTable = MethodTables.contains(&V);
    if ((!IsTable && !Classes.contains(&V)) || !escapes(V))
      continue;
    placeAt(V);
    Node Id = token(V);
    Out.token(Out.part(Id, Receivers), any());
    if (IsTable) {
      Out.token(looseTables(), Id);
    } else {
      Out.token(Out.named("<loose drivers>"), Id);
      Out.token(Out.part(Id, Parent), any());
    }
  }
}

} // namespace cfi
