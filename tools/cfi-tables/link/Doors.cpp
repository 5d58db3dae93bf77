//===- Doors.cpp - Where foreign kernel code may meet a binary ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A pointer to a struct carries no token, so the graph cannot say which structs
// foreign code gets hold of. It is taken to reach those of each subsystem whose
// symbols it uses, or that calls its methods. A subsystem is a directory of the
// kernel, or a module, and has the structs whose fields its code touches.

#include "link/Doors.h"
#include "facts/Memory.h"
#include "facts/Rules.h"
#include "link/Linked.h"
#include "security/cfi/cfi_door.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace cfi {

/// No function in the kernel has more parameters.
static constexpr unsigned MaxArguments = 24;

static Node door(const Twine &Name, cfi_door_side Side = CFI_DOOR_IMPORT) {
  return cfi_door(Name.str().c_str(), Side);
}

static Node structDoor(StringRef Name) { return door("struct " + Name); }

static cfi_fact token(Node Dst, Node Token) {
  return {Dst, Token, 0, CFI_FACT_TOKEN, 0};
}

static cfi_fact copy(Node Dst, Node Src, uint16_t Pass = PassAll) {
  return {Dst, Src, 0, CFI_FACT_COPY, Pass};
}

/// The struct that a node is a field of; empty if it is none, or is only
/// filled by key.
StringRef Doors::structOf(Node Id, StringRef Name) const {
  StringRef Whole =
      Name.take_while([](char C) { return isAlnum(C) || C == '_'; });
  StringRef Member = Name.drop_front(Whole.size());
  if (CFI_CLASS_OF(Id) != CFI_CLASS_CELL ||
      !(Member.starts_with(".") || Member.starts_with("+")) ||
      Member.find_first_of(" (:[") != StringRef::npos ||
      any_of(R.Splits, [&](auto &Rule) { return Rule.Field == Name; }) ||
      any_of(R.Registries, [&](auto &Rule) {
        return Name.starts_with(Rule.second.Prefix) &&
               Name.ends_with(Rule.second.Suffix);
      }))
    return "";
  return Whole;
}

/// The field and the key in a name that starts with "field[key]".
std::pair<StringRef, StringRef> Doors::keyOf(StringRef Name) const {
  auto [Field, Rest] = Name.split('[');
  if (none_of(R.Splits,
              [Field = Field](auto &Rule) { return Rule.Field == Field; }))
    return {};
  return {Field, Rest.split(']').first};
}

void Doors::addStructs(const Facts &Of, Node Group) {
  for (auto [Id, Name] : Of.Names)
    if (StringRef Struct = structOf(Id, Of.text(Name)); !Struct.empty())
      Leads.insert({Group, structDoor(Struct)});
  // A method may trade its caller's structs with it, and name no symbol.
  for (const Site &S : Of.Sites)
    if (StringRef Key = keyOf(Of.nameOf(S.Callee)).second; !Key.empty())
      Leads.insert({door(Key, CFI_DOOR_CALLERS), Group});
}

void Doors::addSymbols(const Linked &Binary, Node Group, bool Module) {
  for (const auto &[Name, S] : Binary.symbols()) {
    if (!S.Global || Name.starts_with("__cfi_"))
      continue;
    Facts Named;
    auto Add = [&, Name = Name](cfi_door_side Side) {
      Symbols.push_back({door(Name, Side), Named.function(Name, false),
                         Named.variable(Name, false)});
      if (Group != door(CFI_DOOR_CORE))
        Leads.insert({door(Name, Side), Group});
    };
    if (S.Defined)
      Add(CFI_DOOR_IMPORT);
    if (Module && (!S.Defined || Mixed))
      Add(CFI_DOOR_EXPORT);
  }
}

void Doors::addKernelUnit(const Linked &Object, StringRef Path) {
  Facts Unit;
  Unit.merge(Object.section(FactsSection), Path);
  // The core is kern, and the sources that the build generates.
  StringRef Directory;
  for (const Fact &F : Unit.Flows)
    if (StringRef File = Unit.text(F.At.File); File.ends_with(".c")) {
      Directory = sys::path::parent_path(File);
      break;
    }
  bool Core = Directory.empty() || Directory == "." ||
              sys::path::filename(Directory) == "kern";
  // Not by its path, which would tie the kernel's bytes to where the tree is.
  Node Group = Core
                   ? door(CFI_DOOR_CORE)
                   : Directories
                         .try_emplace(Directory,
                                      door("unit " + sys::path::filename(Path)))
                         .first->second;
  addSymbols(Object, Group, /*Module=*/false);
  addStructs(Unit, Group);
}

void Doors::addModule(const Linked &Draft, const Facts &All) {
  // Modules share a door only if they have just the same symbols.
  Node Hash = 0;
  for (StringRef Name : Draft.symbols().keys())
    Hash += door(Name);
  Node Group = door("module " + Twine(Hash));
  addSymbols(Draft, Group, /*Module=*/true);
  addStructs(All, Group);
}

std::vector<cfi_fact> Doors::facts(const Facts &All) const {
  std::vector<cfi_fact> Out;
  DenseSet<Node> Used;
  for (const Fact &F : All.Flows)
    for (Node End : {F.Flow.cf_dst, F.Flow.cf_src})
      Used.insert(End);

  for (const Symbol &S : Symbols) {
    if (any_of(seq<uint32_t>(Varargs, Argument + MaxArguments),
               [&](uint32_t Key) {
                 return Used.contains(cfi_flow_part(S.Function, Key));
               }))
      Out.push_back(token(S.Door, S.Function));
    if (Used.contains(S.Variable))
      Out.push_back(token(S.Door, S.Variable));
  }
  for (auto [Id, Text] : All.Names) {
    StringRef Name = All.text(Text);
    if (StringRef Struct = structOf(Id, Name); !Struct.empty())
      Out.push_back(token(structDoor(Struct), Id));
    if (auto [Field, Key] = keyOf(Name);
        !Key.empty() && Id == nodeId(Field + "[" + Key + "]")) {
      Out.push_back(copy(door(Key), Id, PassCode));
      for (Node Methods : {Id, nodeId(Field + "[*]")})
        Out.push_back(token(door(Key, CFI_DOOR_METHOD), Methods));
    }
  }
  // A method that the core calls has the core's structs, whoever else calls it.
  for (auto [From, To] : Leads)
    if (!Leads.contains({From, door(CFI_DOOR_CORE)}))
      Out.push_back(copy(From, To));

  if (!Directories.empty()) {
    // Foreign code does not show which list it registers with.
    for (const auto &[Name, Rule] : R.Registries)
      Out.push_back(token(door(Name),
                          nodeId("<" + Rule.Prefix + "*" + Rule.Suffix + ">")));
    for (StringRef Name : {CFI_DOOR_RESOLVERS, CFI_DOOR_CONSTRUCTORS})
      Out.push_back(token(door(Name), nodeId(Name)));
    Facts Named;
    for (Node Untyped : {untypedSlot(Named), untypedWord(Named)})
      Out.push_back(token(door(CFI_DOOR_CORE), Untyped));
  }
  sort(Out, [](const cfi_fact &A, const cfi_fact &B) {
    return std::tie(A.cf_dst, A.cf_src, A.cf_kind) <
           std::tie(B.cf_dst, B.cf_src, B.cf_kind);
  });
  return Out;
}

std::vector<cfi_fact> foreignFlows() {
  Facts F;
  Node Imports = CFI_NODE_IMPORTS, Exports = CFI_NODE_EXPORTS;
  Node Pool = CFI_NODE_POOL;
  constexpr uint16_t PassWords = PassCell | PassSlot;

  // Its objects may be of any class.
  F.token(nodeId("<unknown receivers>"),
          nodeId("<any class>", CFI_CLASS_OBJECT));

  // It gives out members of the pool, and its own slots, which hold those.
  Node Given = F.named("<from foreign code>");
  Node Slot = F.named("<foreign slot>", CFI_CLASS_SLOT);
  F.token(Given, CFI_TOKEN_POOL);
  F.token(Given, Slot);
  F.token(Slot, CFI_TOKEN_POOL);
  F.token(Pool, CFI_TOKEN_TAKEN);
  F.copy(Pool, Slot, PassCode);

  // It fills the words that it can reach, and calls what they hold.
  Node Words = F.named("<foreign words>"), Called = F.named("<foreign calls>");
  Node Received = F.named("<to foreign code>");
  F.copy(Words, Imports, PassWords);
  F.copy(Words, Exports, PassWords);
  F.copy(Words, Received, PassSlot);
  F.store(Words, Pointee, Given, PassCode);
  F.load(Called, Words, Pointee, PassCode);
  F.copy(Called, Imports, PassCode);
  F.copy(Called, Pool, PassCode);
  F.copy(Pool, Received, PassCode);

  SmallVector<uint32_t> Parameters{Varargs};
  for (unsigned N = 0; N < MaxArguments; ++N)
    Parameters.push_back(Argument + N);
  for (uint32_t Key : Parameters) {
    F.store(Called, Key, Given, PassCode);
    F.store(Imports, Key, Given, PassSlot);
    F.load(Received, Exports, Key, PassCode | PassSlot);
    for (Node Self : {CFI_TOKEN_POOL, CFI_TOKEN_METHOD})
      F.copy(Received, cfi_flow_part(Self, Key), PassCode | PassSlot);
  }
  for (uint32_t Key : {uint32_t(Result), Result + 1}) {
    F.load(Received, Called, Key, PassCode | PassSlot);
    F.store(Exports, Key, Given);
    for (Node Self : {CFI_TOKEN_POOL, CFI_TOKEN_METHOD})
      F.copy(cfi_flow_part(Self, Key), Given);
  }

  std::vector<cfi_fact> Out;
  for (const Fact &Each : F.Flows)
    Out.push_back(Each.Flow);
  return Out;
}

} // namespace cfi
