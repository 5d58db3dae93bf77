//===- Devices.cpp - Which drivers a device pointer can lead to -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A method is called on a device that has the method's driver. From there the
// device is followed through the parameters, results, fields and variables
// that are declared to hold one, and through locals. A device from anywhere
// else, or in a word whose address is taken, may have any driver. So this flow
// only ever narrows a call where it has seen every way that leads to it.

#include "facts/Devices.h"
#include "facts/Drivers.h"
#include "facts/Extract.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <map>

using namespace llvm;

namespace cfi {
namespace {

using Role = Rules::DeviceRules::Role;

/// Whether a word is declared to hold a device. A unit that cannot tell must
/// write to its node, for those that can, and must not read from it.
enum Holds { No, Perhaps, Yes };

struct Holder {
  Node Id;
  Holds Device;
};
using Holders = SmallVector<Holder, 1>;

/// Functions that only lead to a method are this small before optimisation.
constexpr unsigned MaxAccessor = 120;

class Devices {
public:
  Devices(Unit &U, Module &M)
      : U(U), Out(U.Out), R(U.R.Devices), M(M), Known(U, M) {}
  void run();

private:
  using Nodes = std::vector<Node>;

  Holds holds(const CType *T);
  Holds holds(const llvm::Function &F, unsigned Entry);
  Node entry(const llvm::Function &F, unsigned Entry);
  void collect(const CType *T, uint64_t Offset, bool Certain, Holders &Found);
  Holders holdersAt(const Value *Address);

  Node unknown() { return Out.part(Known.any(), Parent); }
  std::optional<Role> roleOf(const CallBase &Call);
  Node resultOf(const CallBase &Call);
  Node parentOf(const Value *V);
  bool onlyRead(const Value *Array);
  const CallBase *listedBy(const Value *Element);
  void trace(const Value *V, Nodes &Sources, DenseSet<const Value *> &Seen);
  Node nodeFor(const Value *V);
  void assign(Node Dst, const Value *V) { Out.copy(Dst, nodeFor(V)); }

  void findDispatch(const llvm::Function &F);
  bool expand(llvm::Function &F);
  void visitUse(const Use &Address, const Holders &At);
  void visitUses(const Constant &Address);
  void visitDirect(const CallBase &Call, const GlobalValue &Callee);
  bool isOwnParent(Node Receiver, const Value *Child);
  void visitIndirect(CallBase &Call, uint32_t Number);
  void visitBody(llvm::Function &F);

  Unit &U;
  Facts &Out;
  const Rules::DeviceRules &R;
  Module &M;
  Drivers Known;
  /// The key of each site that calls a method of its first argument.
  DenseMap<uint32_t, const GlobalValue *> Dispatches;
  DenseMap<const llvm::Function *, bool> Accessors;
  DenseMap<const CallBase *, Node> Results;
  /// One node for each of these, so that calls on one device share a set.
  std::map<Nodes, Node> Unions;
  DenseMap<Node, Node> Parents;
  DenseMap<std::pair<Node, const GlobalValue *>, Node> Narrowed;
};

/// Whether a local is only ever read and written by name.
bool isPlain(const AllocaInst &Local) {
  return all_of(Local.uses(), [](const Use &Each) {
    auto *I = cast<Instruction>(Each.getUser());
    return getLoadStorePointerOperand(I) == Each.get()
               ? !isa<StoreInst>(I) || Each.getOperandNo()
               : I->isLifetimeStartOrEnd();
  });
}

/// Whether a value is its function's first argument, and never another.
bool isFirstArgument(const Value *V) {
  auto *Load = dyn_cast<LoadInst>(V);
  auto *Local = Load ? dyn_cast<AllocaInst>(Load->getOperand(0)) : nullptr;
  return Local && isPlain(*Local) && all_of(Local->users(), [&](auto *Each) {
           return !isa<StoreInst>(Each) ||
                  Each->getOperand(0) == Load->getFunction()->arg_begin();
         });
}

} // namespace

Holds Devices::holds(const CType *T) {
  if (!T || T == U.CTypes.word(CType::Generic))
    return Perhaps;
  return T->Is == CType::DataPointer &&
                 is_contained(R.Structs, U.CTypes.pointee(T)->Name)
             ? Yes
             : No;
}

/// Entry 0 is a function's result, and its parameters follow.
Holds Devices::holds(const llvm::Function &F, unsigned Entry) {
  if (Entry > F.arg_size() ||
      !F.getFunctionType()->getContainedType(Entry)->isPointerTy())
    return No;
  const DISubprogram *Described = F.getSubprogram();
  return holds(Described ? U.CTypes.signature(Described->getType(), Entry)
                         : nullptr);
}

Node Devices::entry(const llvm::Function &F, unsigned Entry) {
  Node Id = Out.part(U.function(F).Id, DeviceResult + Entry);
  if (F.hasLocalLinkage() && !F.hasAddressTaken())
    Out.hide(Id);
  return Id;
}

void Devices::collect(const CType *T, uint64_t Offset, bool Certain,
                      Holders &Found) {
  if (T->Element && T->Element->Size)
    return collect(T->Element, Offset % T->Element->Size, Certain, Found);
  Certain &= T->Is != CType::Union;
  for (const CType::Member &Member : T->Members) {
    if (Member.Offset > Offset)
      continue;
    if (Member.Type->isRecord() || Member.Type->Element) {
      if (Offset - Member.Offset < Member.Type->Size || !Member.Type->Size)
        collect(Member.Type, Offset - Member.Offset, Certain, Found);
    } else if (Holds Device = holds(Member.Type);
               Device && Member.Offset == Offset && !T->Anonymous) {
      Node Id = nodeId(T->Name + "+" + Twine(Offset) + "(device)");
      Out.name(Id, T->Name + "." + Member.Name + "(device)");
      Found.push_back({Id, Certain ? Device : Perhaps});
    }
  }
}

Holders Devices::holdersAt(const Value *Address) {
  Holders Found;
  APInt Offset(64, 0);
  if (auto *GEP = dyn_cast<GetElementPtrInst>(Address)) {
    if (GEP->getResultElementType()->isPointerTy() &&
        GEP->accumulateConstantOffset(U.Sizes, Offset))
      collect(U.CTypes.get(GEP->getSourceElementType()), Offset.getZExtValue(),
              true, Found);
    return Found;
  }
  if (!isa<Constant>(Address))
    return Found;
  if (auto *Global = dyn_cast<GlobalVariable>(
          Address->stripAndAccumulateConstantOffsets(U.Sizes, Offset, true))) {
    Place At = *U.constant(Global).At;
    if (Holds Device = holds(At.Root))
      Found.push_back({Out.part(At.Owner, DeviceResult), Device});
    else
      collect(At.Root, Offset.getZExtValue(), true, Found);
  }
  return Found;
}

std::optional<Role> Devices::roleOf(const CallBase &Call) {
  const llvm::Function *Callee = Call.getCalledFunction();
  auto It = Callee ? R.Roles.find(symbolOf(*Callee)) : R.Roles.end();
  if (It == R.Roles.end() || Call.arg_size() < 1U + (It->second >= Role::Bind))
    return std::nullopt;
  return It->second;
}

Node Devices::parentOf(const Value *V) {
  Node Child = nodeFor(V);
  if (Child == unknown())
    return Child;
  Node &Id = Parents[Child];
  if (!Id) {
    Id = Out.temporary(Out.nameOf(Child) + partName(Parent));
    Out.load(Id, Child, Parent);
  }
  return Id;
}

bool Devices::onlyRead(const Value *Array) {
  return all_of(Array->users(), [&](const User *By) {
    if (auto *Call = dyn_cast<CallBase>(By)) {
      auto It = U.R.Models.find(Call->getCalledOperand()->getName());
      return It != U.R.Models.end() && It->second.Kind == Rules::Model::Inert;
    }
    return isa<LoadInst, ICmpInst>(By) ||
           (isa<GetElementPtrInst>(By) && onlyRead(By));
  });
}

/// The one call that fills a local array with children, if this is an element.
const CallBase *Devices::listedBy(const Value *Element) {
  if (auto *GEP = dyn_cast<GetElementPtrInst>(Element))
    Element = GEP->getPointerOperand();
  auto *Array = dyn_cast<LoadInst>(Element);
  if (!Array || !isa<AllocaInst>(Array->getPointerOperand()))
    return nullptr;
  const CallBase *Lister = nullptr;
  for (const Use &Each : Array->getPointerOperand()->uses()) {
    auto *By = cast<Instruction>(Each.getUser());
    auto *Call = dyn_cast<CallBase>(By);
    if (Call && roleOf(*Call) == Role::Children && Each.getOperandNo() == 1 &&
        !Lister)
      Lister = Call;
    else if (!By->isLifetimeStartOrEnd() &&
             !(isa<LoadInst>(By) && onlyRead(By)) &&
             !(isa<StoreInst>(By) &&
               isa<ConstantPointerNull>(By->getOperand(0))))
      return nullptr;
  }
  return Lister;
}

Node Devices::resultOf(const CallBase &Call) {
  // A loop that comes back to this call, as up the tree, finds any device.
  auto [It, New] = Results.try_emplace(&Call, unknown());
  Node Id = It->second;
  if (!New)
    return Id;

  std::optional<Role> Plays = roleOf(Call);
  const llvm::Function *Callee = Call.getCalledFunction();
  if (StringRef Name; Plays == Role::Bus &&
                      getConstantStringInfo(Call.getArgOperand(0), Name)) {
    Id = Known.bus(Name);
  } else if (Plays == Role::Parent) {
    Id = parentOf(Call.getArgOperand(0));
  } else if (Plays == Role::Child || Plays == Role::Children) {
    Id = Known.childOf(nodeFor(Call.getArgOperand(0)),
                       symbolOf(*Call.getFunction()) + ":<child>");
  } else if (Callee && holds(*Callee, 0) == Yes) {
    Id = entry(*Callee, 0);
  }
  return Results[&Call] = Id;
}

void Devices::trace(const Value *V, Nodes &Sources,
                    DenseSet<const Value *> &Seen) {
  if (!Seen.insert(V).second || isa<ConstantPointerNull>(V))
    return;
  if (isa<PHINode, SelectInst>(V)) {
    for (const Value *Operand :
         drop_begin(cast<User>(V)->operand_values(), isa<SelectInst>(V)))
      trace(Operand, Sources, Seen);
    return;
  }

  Node Src = 0;
  if (auto *Parameter = dyn_cast<llvm::Argument>(V)) {
    unsigned Entry = Parameter->getArgNo() + 1;
    if (holds(*Parameter->getParent(), Entry) == Yes)
      Src = entry(*Parameter->getParent(), Entry);
  } else if (auto *Call = dyn_cast<CallBase>(V)) {
    Src = resultOf(*Call);
  } else if (auto *Load = dyn_cast<LoadInst>(V)) {
    auto *Local = dyn_cast<AllocaInst>(Load->getPointerOperand());
    if (Local && Local->getAllocatedType()->isPointerTy() && isPlain(*Local)) {
      for (const User *Each : Local->users())
        if (isa<StoreInst>(Each))
          trace(Each->getOperand(0), Sources, Seen);
      return;
    }
    if (const CallBase *Lister = listedBy(Load->getPointerOperand()))
      Src = resultOf(*Lister);
    else if (Holders At = holdersAt(Load->getPointerOperand());
             At.size() == 1 && At[0].Device == Yes)
      Src = At[0].Id;
  }
  Sources.push_back(Src ? Src : unknown());
}

Node Devices::nodeFor(const Value *V) {
  Nodes Sources;
  DenseSet<const Value *> Seen;
  trace(V, Sources, Seen);
  if (is_contained(Sources, unknown()))
    return unknown();
  sort(Sources);
  Sources.erase(std::unique(Sources.begin(), Sources.end()), Sources.end());
  if (Sources.size() == 1)
    return Sources[0];
  Node &Id = Unions[Sources];
  if (!Id) {
    Id = Out.temporary("<device>");
    for (Node Src : Sources)
      Out.copy(Id, Src);
  }
  return Id;
}

/// Notes a function whose one indirect call is a method of its first argument.
void Devices::findDispatch(const llvm::Function &F) {
  SmallVector<const CallBase *, 1> Calls;
  SmallVector<const Value *, 2> Objects;
  for (const Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && bundledNumber(*Call))
      Calls.push_back(Call);
    else if (Known.isField(&I, R.Table))
      Objects.push_back(I.getOperand(0));
  if (Objects.empty() || holds(F, 1) != Yes || Calls.size() != 1 ||
      Calls[0]->arg_empty() || !isFirstArgument(Calls[0]->getArgOperand(0)) ||
      !all_of(Objects, isFirstArgument))
    return;
  uint32_t Number = *bundledNumber(*Calls[0]);
  if (const GlobalValue *Key = Known.keyFor(F, Out.Sites[Number].Callee))
    Dispatches[Number] = Key;
}

/// Inlines the accessors that F calls, as the optimiser is about to, so that
/// each call has its own device. Returns whether F is an accessor itself.
bool Devices::expand(llvm::Function &F) {
  if (auto [It, New] = Accessors.try_emplace(&F); !New)
    return It->second;
  SmallVector<CallBase *> Calls;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      Calls.push_back(Call);
  bool Dispatching = false;
  for (CallBase *Call : Calls) {
    llvm::Function *Callee = Call->getCalledFunction();
    if (auto Number = bundledNumber(*Call))
      Dispatching |= Dispatches.contains(*Number);
    else if (InlineFunctionInfo Info; Callee && expand(*Callee))
      Dispatching |= InlineFunction(*Call, Info, true).isSuccess();
  }
  return Accessors[&F] = Dispatching && F.hasLocalLinkage() &&
                         F.hasFnAttribute(Attribute::InlineHint) &&
                         !F.hasFnAttribute(Attribute::NoInline) &&
                         F.getInstructionCount() <= MaxAccessor;
}

void Devices::visitUse(const Use &Address, const Holders &At) {
  const User *By = Address.getUser();
  if (isa<LoadInst>(By))
    return;
  for (const Holder &Each : At)
    Out.copy(Each.Id, isa<StoreInst>(By) && Address.getOperandNo()
                          ? nodeFor(By->getOperand(0))
                          : unknown());
}

void Devices::visitUses(const Constant &Address) {
  Holders At = holdersAt(&Address);
  for (const Use &Each : Address.uses()) {
    auto *GEP = dyn_cast<GEPOperator>(Each.getUser());
    if (GEP && isa<Constant>(GEP))
      visitUses(*cast<Constant>(GEP));
    else if (!GEP)
      visitUse(Each, At);
  }
}

void Devices::visitDirect(const CallBase &Call, const GlobalValue &Callee) {
  const llvm::Function *Typed = Call.getCalledFunction();
  for (auto [Index, Operand] : enumerate(Call.args()))
    if (Typed && holds(*Typed, Index + 1))
      assign(entry(*Typed, Index + 1), Operand);
    else if (!Typed && holdsPointer(Operand->getType()))
      assign(Out.part(U.function(Callee).Id, DeviceArgument + Index), Operand);

  // The unit that defines these uses them for what attachments declare.
  std::optional<Role> Plays = roleOf(Call);
  if (!Plays || !Callee.isDeclaration())
    return;
  if (Plays == Role::Rearrange)
    return Known.giveUp();
  if (Plays < Role::Bind)
    return;
  Node Driver = Known.driver(Call.getArgOperand(1));
  const Value *First = Call.getArgOperand(0);
  if (Plays == Role::Attach)
    Known.attach(Driver ? Driver : Known.assembled(), nodeFor(First));
  else if (Driver)
    Known.attach(Driver, parentOf(First));
}

/// Only a parameter's node stands for one device at a time.
bool Devices::isOwnParent(Node Receiver, const Value *Child) {
  Node Id = nodeFor(Child);
  return Parents.lookup(Id) == Receiver && isa<Instruction>(Child) &&
         any_of(cast<Instruction>(Child)->getFunction()->args(),
                [&](const llvm::Argument &Each) {
                  return holds(*Each.getParent(), Each.getArgNo() + 1) == Yes &&
                         nodeFor(&Each) == Id;
                });
}

void Devices::visitIndirect(CallBase &Call, uint32_t Number) {
  Site S = Out.Sites[Number];
  const GlobalValue *Key = Dispatches.lookup(Number);
  Node Receiver = Key ? nodeFor(Call.getArgOperand(0)) : 0;
  if (Key && Receiver != unknown()) {
    Node &Id = Narrowed[{Receiver, Key}];
    if (!Id) {
      Id = Out.temporary(Out.nameOf(S.Callee) + " of " + Out.nameOf(Receiver));
      Known.lookUp(Id, Receiver, *Key);
    }
    Out.redirect(Out.Sites.emplace_back(S), Id);
    S.Callee = Id;
    Number = Out.Sites.size() - 1;
  }
  // A method's table says which devices it is called on.
  bool OnParent = Key && R.AboutChild.contains(symbolOf(*Key)) &&
                  Call.arg_size() > 1 &&
                  isOwnParent(Receiver, Call.getArgOperand(1));
  size_t Told = OnParent || Known.identifies(S.Callee) ? 2 : bool(Key);
  for (auto [Index, Operand] : enumerate(Call.args()))
    if (Index >= Told && holdsPointer(Operand->getType()))
      Out.store(S.Callee, DeviceArgument + Index, nodeFor(Operand));
  Call.setOperand(Call.getBundleOperandsStartIndex(),
                  ConstantInt::get(Type::getInt32Ty(M.getContext()), Number));
}

void Devices::visitBody(llvm::Function &F) {
  for (Instruction &I : instructions(F)) {
    const DILocation *At = I.getDebugLoc();
    while (At && At->getInlinedAt())
      At = At->getInlinedAt();
    if (At && At->getLine())
      Out.Here = {Out.intern(At->getFilename()), At->getLine()};

    if (auto *Call = dyn_cast<CallBase>(&I)) {
      if (isa<IntrinsicInst>(Call))
        continue;
      if (auto *Callee = dyn_cast<GlobalValue>(Call->getCalledOperand()))
        visitDirect(*Call, *Callee);
      else if (auto Number = bundledNumber(*Call))
        visitIndirect(*Call, *Number);
    } else if (Known.isField(&I, R.Bases) &&
               !all_of(I.users(), IsaPred<LoadInst>)) {
      Known.giveUp();
    } else if (isa<ReturnInst>(I) && holds(F, 0)) {
      assign(entry(F, 0), I.getOperand(0));
    } else if (Holders Words = holdersAt(&I); !Words.empty()) {
      for (const Use &Each : I.uses())
        visitUse(Each, Words);
    }
  }
}

void Devices::run() {
  for (const llvm::Function &F : M)
    findDispatch(F);
  if (!Dispatches.empty())
    for (llvm::Function &F : M)
      expand(F);

  for (const GlobalValue &Global : M.global_values()) {
    Out.Here = {Out.intern(M.getSourceFileName()), 0};
    if (isa<GlobalVariable>(Global))
      visitUses(Global);
    auto *Type = dyn_cast<FunctionType>(Global.getValueType());
    if (!Type || isa<llvm::Function>(Global))
      continue;
    // Devices are not followed through an alias or an ifunc.
    Node Id = U.function(Global).Id;
    Out.copy(Out.part(Id, DeviceResult), unknown());
    for (unsigned N = 0; N < Type->getNumParams(); ++N)
      Out.store(Out.part(Id, Interior), DeviceArgument + N, unknown());
  }
  for (llvm::Function &F : M)
    if (!F.use_empty() || !Accessors.lookup(&F))
      visitBody(F);
}

void followDevices(Unit &U, Module &M) {
  if (!U.R.Devices.Structs.empty())
    Devices(U, M).run();
}

} // namespace cfi
