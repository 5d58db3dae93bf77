//===- AsmFlow.cpp - Flow facts from assembly -----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Along straight-line code, each general register stands for the node that its
// value came from. The rest is merged per function, and left to the solver. For
// each register a function has a node at its entry, one at its other labels,
// one at its returns and one for arithmetic. Its stack is one node, and its
// vector registers are another.
//
// Argument n of a C function is taken to be in integer register n, and an
// instruction spelled as bytes to move no pointer, though it may return.

#include "rewrite/AsmFlow.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCSection.h"

#include <array>

using namespace llvm;

namespace cfi {
namespace {

constexpr Gpr ArgumentRegisters[] = {RDI, RSI, RDX, RCX, R8, R9};
constexpr Gpr ResultRegisters[] = {RAX, RDX};
constexpr unsigned MaxArguments = 16;
constexpr const char *GprNames[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp",
                                    "rsi", "rdi", "r8",  "r9",  "r10", "r11",
                                    "r12", "r13", "r14", "r15"};

/// Holds no pointer.
constexpr Node Nothing = 0;

class Tracer {
public:
  Tracer(const AsmListing &Listing, AsmSymbols &Symbols, Facts &F,
         bool TypedWords, AsmSiteHandler OnSite)
      : Listing(Listing), Symbols(Symbols), F(F), TypedWords(TypedWords),
        OnSite(OnSite) {}
  void run();

private:
  /// A function, named by its first label, or the code before any.
  using Scope = StringRef;

  Node node(const Twine &Name);
  Node stack(Scope In) { return node("the stack of " + In); }
  Node vectors(Scope In) { return node("the vector registers of " + In); }
  Node entering(const MCSymbol *Label, unsigned R) {
    return node(
        Twine("%") + GprNames[R] +
        (Symbols.beginsFunction(Label) ? " at " : " at the labels of ") +
        Scopes.at(Label));
  }
  Node leaving(Scope In, unsigned R) {
    return node(Twine("%") + GprNames[R] + " on return from " + In);
  }
  void copy(Node Dst, Node Src) {
    if (Src != Nothing && Src != Dst)
      F.copy(Dst, Src);
  }

  Node addressOf(const MCSymbol *Symbol);
  Node computed(Gpr R, ArrayRef<Node> Inputs);
  Node displaced(Node Pointer);
  Node retyped(Node Pointer);
  Node read(MCRegister Reg);
  void write(MCRegister Reg, ArrayRef<Node> Inputs, bool Exact);
  SmallVector<Node, 3> pointers(const AsmAddress &A);
  Node load(ArrayRef<Node> Pointers, std::optional<int64_t> Offset,
            const Twine &Name);
  Node load(const AsmAddress &A);
  void store(ArrayRef<Node> Pointers, std::optional<int64_t> Offset,
             ArrayRef<Node> Values);

  void bindEntry(const MCSymbol *Symbol, const MCSymbol *Label);
  void enter(const MCSymbol *Label, bool IsCall);
  void callOut(Node Callee, bool IsCall);
  void leave();

  void visitAlias(const MCSymbol *Alias);
  void visitLabel(const MCSymbol *Label);
  void visitWord(const AsmStatement &S);
  void visitInstruction(const AsmStatement &S);
  bool visitString(StringRef Opcode);
  void visitOperation(const MCInst &Inst);

  const AsmListing &Listing;
  AsmSymbols &Symbols;
  Facts &F;
  const bool TypedWords;
  AsmSiteHandler OnSite;

  StringMap<Node> Nodes;
  DenseMap<const MCSymbol *, std::string> Scopes;
  std::map<std::pair<SmallVector<Node, 3>, std::optional<int64_t>>, Node> Loads;
  DenseMap<Node, Node> Displaced;
  /// The nodes for symbols' addresses, and what each load went through.
  DenseSet<Node> Addresses;
  DenseMap<Node, SmallVector<Node, 3>> LoadedThrough;

  Scope Current;
  const MCSymbol *LastLabel = nullptr;
  std::array<Node, NumGprs> Registers{};
  bool FallsThrough = false;
};

Node Tracer::node(const Twine &Name) {
  Node &N = Nodes[Name.str()];
  if (N == Nothing)
    N = F.temporary(Name);
  return N;
}

Node Tracer::addressOf(const MCSymbol *Symbol) {
  Node N = node("&" + Symbols.name(Symbol));
  Symbols.addAddress(N, Symbol);
  Addresses.insert(N);
  return N;
}

/// Arithmetic may move a pointer to any function pointer of its object.
Node Tracer::computed(Gpr R, ArrayRef<Node> Inputs) {
  Node N = node(Twine("%") + GprNames[R] + " in " + Current);
  for (Node Input : Inputs)
    copy(N, Input);
  F.load(N, N, Interior, PassObject | PassCell);
  return Displaced[N] = N;
}

Node Tracer::displaced(Node Pointer) {
  if (Pointer == Nothing)
    return Nothing;
  Node &N = Displaced[Pointer];
  if (N == Nothing) {
    N = node(F.nameOf(Pointer) + " plus an offset");
    F.copy(N, Pointer);
    F.load(N, Pointer, Interior, PassObject | PassCell);
  }
  return N;
}

/// Assembly has no types, so any word that it touches may be a function
/// pointer. With typed words, only one that it calls or fills from a symbol is.
Node Tracer::retyped(Node Pointer) {
  Node N = node(F.nameOf(Pointer));
  F.copy(N, Pointer);
  F.load(N, Pointer, Retyped);
  return N;
}

Node Tracer::read(MCRegister Reg) {
  std::optional<Gpr> R = Listing.gpr(Reg);
  if (R == RSP) {
    Node Pointer = node("%rsp in " + Current);
    F.token(Pointer, stack(Current));
    return Pointer;
  }
  if (R)
    return Registers[*R];
  return Reg && Listing.registerName(Reg).contains("MM") ? vectors(Current)
                                                         : Nothing;
}

void Tracer::write(MCRegister Reg, ArrayRef<Node> Inputs, bool Exact) {
  std::optional<Gpr> R = Listing.gpr(Reg);
  if (!R) {
    if (Node Vectors = read(Reg))
      for (Node Input : Inputs)
        copy(Vectors, Input);
  } else if (Inputs.empty()) {
    Registers[*R] = Nothing;
  } else {
    Registers[*R] =
        Exact && Inputs.size() == 1 ? Inputs[0] : computed(*R, Inputs);
  }
}

/// Any term of an address may be the pointer.
SmallVector<Node, 3> Tracer::pointers(const AsmAddress &A) {
  SmallVector<Node, 3> Terms = {read(A.Base), read(A.Index)};
  if (A.Reference) {
    Terms.push_back(addressOf(&A.Reference->getSymbol()));
  } else if (A.Segment && !A.Base) {
    // Per-CPU and per-thread words, which other assembly may read.
    std::string Name = "%" + Listing.registerName(A.Segment).lower() + ":" +
                       itostr(A.Offset.value_or(0));
    Terms.push_back(node("&" + Name));
    F.token(Terms.back(), F.named(Name));
  }
  erase(Terms, Nothing);
  return Terms;
}

/// The offset of an access from its pointer, if it is fixed.
std::optional<int64_t> fixedOffset(const AsmListing &Listing,
                                   const AsmAddress &A) {
  if (A.Index || (A.Reference && Listing.gpr(A.Base)) ||
      !isUInt<31>(A.Offset.value_or(-1)))
    return std::nullopt;
  return A.Offset;
}

Node Tracer::load(ArrayRef<Node> Pointers, std::optional<int64_t> Offset,
                  const Twine &Name) {
  if (Pointers.empty())
    return Nothing;
  Node &N = Loads[{SmallVector<Node, 3>(Pointers), Offset}];
  if (N != Nothing)
    return N;
  N = F.temporary(Name);
  for (Node Pointer : Pointers) {
    Node Through = Offset == 0 ? Pointer : displaced(Pointer);
    LoadedThrough[N].push_back(Through);
    F.load(N, TypedWords ? Through : retyped(Through), Pointee);
    if (Offset)
      F.load(N, Pointer, Field + *Offset);
  }
  return N;
}

Node Tracer::load(const AsmAddress &A) {
  if (A.IsValue && A.Reference)
    return addressOf(&A.Reference->getSymbol());
  if (!A.Reference && Listing.gpr(A.Base) == RSP)
    return stack(Current);
  std::optional<int64_t> Offset = fixedOffset(Listing, A);
  std::string Name = A.Reference ? Symbols.name(&A.Reference->getSymbol())
                                 : ("memory in " + Current).str();
  if (A.Reference && Offset > 0)
    Name += "+" + itostr(*Offset);
  return load(pointers(A), Offset, Name);
}

void Tracer::store(ArrayRef<Node> Pointers, std::optional<int64_t> Offset,
                   ArrayRef<Node> Values) {
  for (Node Pointer : Pointers)
    for (Node Value : Values) {
      if (Pointer == Nothing || Value == Nothing)
        continue;
      Node Through = Offset == 0 ? Pointer : displaced(Pointer);
      F.store(!TypedWords || Addresses.contains(Value) ? retyped(Through)
                                                       : Through,
              Pointee, Value);
      if (Offset)
        F.store(Pointer, Field + *Offset, Value);
    }
}

/// Connects the function \p Symbol, as C calls it, to the code at \p Label.
void Tracer::bindEntry(const MCSymbol *Symbol, const MCSymbol *Label) {
  Node Callee = Symbols.function(Symbol);
  Scope In = Scopes.at(Label);
  for (unsigned N = 0; N < MaxArguments; ++N) {
    Node Place = N < std::size(ArgumentRegisters)
                     ? entering(Label, ArgumentRegisters[N])
                     : stack(In);
    F.copy(Place, F.part(Callee, Argument + N));
    F.copy(Place, F.part(Callee, Varargs));
  }
  for (auto [N, R] : enumerate(ResultRegisters))
    F.copy(F.part(Callee, Result + N), leaving(In, R));
}

/// Within the file there is no calling convention: every register passes.
void Tracer::enter(const MCSymbol *Label, bool IsCall) {
  Scope In = Scopes.at(Label);
  for (unsigned R = 0; R < NumGprs; ++R) {
    copy(entering(Label, R), Registers[R]);
    if (IsCall)
      Registers[R] = leaving(In, R);
    else
      copy(leaving(Current, R), leaving(In, R));
  }
  copy(stack(In), stack(Current));
  copy(vectors(In), vectors(Current));
  copy(vectors(Current), vectors(In));
}

/// Calls or jumps to the functions in \p Callee. Assembly knows which registers
/// its callee really clobbers, so those without a result keep their values.
void Tracer::callOut(Node Callee, bool IsCall) {
  for (unsigned N = 0; N < MaxArguments; ++N) {
    Node Value = N < std::size(ArgumentRegisters)
                     ? Registers[ArgumentRegisters[N]]
                     : stack(Current);
    if (Value == Nothing)
      continue;
    F.store(Callee, Argument + N, Value);
    F.store(Callee, Varargs, Value);
  }
  for (auto [N, R] : enumerate(ResultRegisters)) {
    Node Value =
        IsCall ? F.temporary("a result in " + Current) : leaving(Current, R);
    F.load(Value, Callee, Result + N);
    if (R != RAX)
      copy(Value, Registers[R]);
    Registers[R] = Value;
  }
}

void Tracer::leave() {
  for (unsigned R = 0; R < NumGprs; ++R)
    copy(leaving(Current, R), Registers[R]);
}

void Tracer::visitAlias(const MCSymbol *Alias) {
  const MCSymbol *Label = resolveAlias(Alias);
  if (!isGlobal(Alias) || !Scopes.contains(Label))
    return;
  if (Symbols.isCode(Label))
    return bindEntry(Alias, Label);
  Node Other = Symbols.variable(Alias), Own = Symbols.variable(Label);
  F.copy(Other, Own);
  F.copy(Own, Other);
  F.copy(F.part(Other, AssemblyData), F.part(Own, AssemblyData));
}

void Tracer::visitLabel(const MCSymbol *Label) {
  LastLabel = Label;
  if (FallsThrough)
    enter(Label, /*IsCall=*/false);
  Current = Scopes.at(Label);
  FallsThrough = Symbols.isCode(Label) || FallsThrough;
  for (unsigned R = 0; R < NumGprs; ++R)
    Registers[R] = entering(Label, R);
  if (Symbols.isCode(Label) && (isGlobal(Label) || Symbols.isTaken(Label)))
    bindEntry(Label, Label);
}

void Tracer::visitWord(const AsmStatement &S) {
  const MCSymbolRefExpr *Ref = referenceIn(S.Value);
  if (!Ref)
    return;
  SmallVector<Node, 3> Holders;
  for (const MCSymbol *Label : {LastLabel, S.Owner})
    if (Label)
      Holders.append({Symbols.variable(Label),
                      F.part(Symbols.variable(Label), AssemblyData)});
  Holders.push_back(F.section(S.Section->getName()));
  for (Node Holder : Holders)
    Symbols.addAddress(Holder, &Ref->getSymbol());
}

void Tracer::visitInstruction(const AsmStatement &S) {
  const MCInstrDesc &Desc = Listing.describe(S.Inst);
  if (const MCSymbol *Target = Listing.directTarget(S)) {
    if (Scopes.contains(resolveAlias(Target)))
      enter(resolveAlias(Target), Desc.isCall());
    // Another file's definition replaces a weak one.
    if (!Target->isTemporary() &&
        (Target->isUndefined(/*SetUsed=*/false) || isWeak(Target))) {
      auto Before = Registers;
      Node Callee = node("the callee " + Target->getName());
      F.token(Callee, Symbols.function(Target));
      callOut(Callee, Desc.isCall());
      if (!Desc.isCall())
        Registers = Before;
    }
  } else if (Listing.isIndirect(S)) {
    std::optional<AsmAddress> Address = addressIn(Listing, S.Inst);
    Node Callee =
        Address ? load(*Address) : read(S.Inst.getOperand(0).getReg());
    if (Callee == Nothing)
      Callee = node("an unknown pointer in " + Current);
    for (Node Through : LoadedThrough.lookup(Callee))
      F.load(Callee, retyped(Through), Pointee);
    OnSite(S, Callee);
    if (!Desc.isCall())
      for (const MCSymbol *Label : Symbols.takenLabelsAround(S))
        enter(Label, /*IsCall=*/false);
    callOut(Callee, Desc.isCall());
  } else if (Desc.isReturn()) {
    leave();
  } else if (!visitString(Listing.opcodeName(S.Inst))) {
    visitOperation(S.Inst);
  }
  FallsThrough = !Listing.endsPath(S.Inst);
  if (!FallsThrough)
    Registers.fill(Nothing);
}

/// movs, lods and stos, whose operands are fixed.
bool Tracer::visitString(StringRef Opcode) {
  StringRef Stem = Opcode.drop_back();
  if (!is_contained({"MOVS", "LODS", "STOS"}, Stem))
    return false;
  Node Value = Registers[RAX];
  if (Stem != "STOS" && Registers[RSI] != Nothing) {
    Registers[RSI] = displaced(Registers[RSI]);
    Value = load(Registers[RSI], std::nullopt, "memory in " + Current);
  }
  if (Stem == "LODS") {
    Registers[RAX] = Value;
  } else {
    Registers[RDI] = displaced(Registers[RDI]);
    store(Registers[RDI], std::nullopt, Value);
  }
  return true;
}

/// Whatever an instruction reads may end in whatever it writes.
void Tracer::visitOperation(const MCInst &Inst) {
  const MCInstrDesc &Desc = Listing.describe(Inst);
  StringRef Opcode = Listing.opcodeName(Inst);
  if (is_contained({"OR64rr", "AND64rr"}, Opcode) &&
      Inst.getOperand(1).getReg() == Inst.getOperand(2).getReg())
    return; // A test for null.
  std::optional<AsmAddress> Address = addressIn(Listing, Inst);
  bool IsPush = Opcode.starts_with("PUSH");
  bool IsPop = Opcode.starts_with("POP") && !Opcode.starts_with("POPCNT");
  bool IsLea = Opcode.starts_with("LEA") && Address;
  bool Exact = Opcode.starts_with("MOV") || IsPop;

  SmallVector<Node> Inputs;
  for (auto [N, Operand] : enumerate(Inst)) {
    if (N < Desc.getNumDefs() ||
        (Address && N >= Address->Begin && N < Address->End))
      continue;
    if (Operand.isReg())
      Inputs.push_back(read(Operand.getReg()));
    else if (Operand.isExpr())
      if (const MCSymbolRefExpr *Ref = referenceIn(Operand.getExpr()))
        Inputs.push_back(addressOf(&Ref->getSymbol()));
  }
  for (MCPhysReg Reg : Desc.implicit_uses())
    if (Listing.gpr(Reg) != RSP)
      Inputs.push_back(read(Reg));
  if (IsPop || Opcode.starts_with("LEAVE"))
    Inputs = {stack(Current)};
  if (Listing.isZeroing(Inst))
    Inputs.clear();

  bool Stores = Address && Desc.mayStore() && !IsPush;
  if (Stores && !Address->Reference && Listing.gpr(Address->Base) == RSP) {
    for (Node Input : Inputs)
      copy(stack(Current), Input);
  } else if (Stores) {
    store(pointers(*Address), fixedOffset(Listing, *Address), Inputs);
  }

  if (IsLea) {
    append_range(Inputs, pointers(*Address));
    Exact = fixedOffset(Listing, *Address) == 0;
  } else if (Address && Desc.mayLoad() && !IsPop) {
    Inputs.push_back(load(*Address));
  }
  erase(Inputs, Nothing);

  if (IsPush)
    for (Node Input : Inputs)
      copy(stack(Current), Input);
  for (unsigned N = 0; N < Desc.getNumDefs(); ++N)
    write(Inst.getOperand(N).getReg(), Inputs, Exact);
  for (MCPhysReg Reg : Desc.implicit_defs())
    if (Listing.gpr(Reg).value_or(RSP) != RSP)
      write(Reg, Inputs, Exact);
}

void Tracer::run() {
  for (const auto &[Section, Statements] : Listing.Sections) {
    std::string In = Section->getName().str();
    for (const AsmStatement &S : Statements)
      if (S.Symbol) {
        if (Symbols.beginsFunction(S.Symbol))
          In = Symbols.name(S.Symbol);
        Scopes[S.Symbol] = In;
      }
  }

  for (const auto &[Section, Statements] : Listing.Sections) {
    if (!isLoaded(Section))
      continue;
    Current = Section->getName();
    LastLabel = nullptr;
    Registers.fill(Nothing);
    FallsThrough = false;
    for (const AsmStatement &S : Statements) {
      auto [File, Line] = Listing.place(S);
      F.Here = {F.intern(File), Line};
      if (S.Kind == AsmStatement::Label)
        visitLabel(S.Symbol);
      else if (S.Kind == AsmStatement::Instruction)
        visitInstruction(S);
      else if (S.Kind == AsmStatement::Word)
        visitWord(S);
      else if (FallsThrough)
        leave();
    }
  }
  for (const MCSymbol *Alias : Listing.Aliases)
    visitAlias(Alias);
}

} // namespace

void addAssemblyFlows(const AsmListing &Listing, AsmSymbols &Symbols, Facts &F,
                      bool TypedWords, AsmSiteHandler OnSite) {
  Tracer(Listing, Symbols, F, TypedWords, OnSite).run();
}

} // namespace cfi
