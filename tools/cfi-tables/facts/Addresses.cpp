//===- Addresses.cpp - Tokens for pointers that lose their type -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The half of Memory that makes the tokens for slots and objects, and moves
// them by offsets.

#include "facts/Memory.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace cfi {

/// Makes the token for an address, and its twin that survives void *.
static Word::SourceList slotTokens(Facts &Out, Node Slot, bool InObject) {
  Node Twin =
      cfi_flow_part(Slot, InObject ? Interior : Bare) | CFI_CLASS_OBJECT;
  Out.name(Twin, Out.nameOf(Slot));
  if (!InObject)
    Out.token(Out.part(Twin, Bare), Slot);
  Out.token(Out.part(Twin, Retyped), Slot);
  Out.token(Out.part(Twin, Interior), Twin); // It may be one of an array.
  return {{Slot, 0}, {Twin, 0}};
}

Node untypedSlot(Facts &Out) {
  return Out.named("<untyped memory>", CFI_CLASS_SLOT);
}

Node untypedWord(Facts &Out) { return Out.named("<untyped words>"); }

Word::SourceList untypedMemory(Facts &Out) {
  return {slotTokens(Out, untypedSlot(Out), false)[1], {untypedWord(Out), 0}};
}

/// The tokens for a word's address.
Word::SourceList Memory::slot(const Cell &C, bool InObject) {
  if (C.Type->Is == CType::Bytes)
    return untypedMemory(Out);
  if (C.Type->Is != CType::Code)
    return {{C.Id, 0}};
  SaveAndRestore Plain(Out.Why, Breach::None);
  Node Token = C.Id | CFI_CLASS_SLOT;
  Out.name(Token, Out.nameOf(C.Id));
  Out.copy(Token, C.Id, PassCode);
  Out.copy(C.Id, Token, PassCode);
  Word::SourceList Tokens = slotTokens(Out, Token, InObject);
  if (InObject)
    Out.token(Out.part(Tokens[1].Id, Alike + C.Type->Arity), Token);
  return Tokens;
}

/// The tokens for a word's address, from which code may step along the function
/// pointers that follow it.
Word::SourceList Memory::address(Place At, const Cell &C) {
  // An unknown offset is seldom to a function pointer, unless it is used as
  // one.
  if (At.Anywhere && C.Type->Is == CType::Code)
    return {slot(C, /*InObject=*/true)[1]};
  Word::SourceList Tokens = slot(C);
  uint64_t Next = C.Offset + WordSize;
  if (C.Type->Is == CType::Code && At.Root->isRecord()) {
    At.Offset = Next;
    Layout.visit(At, At.Root->Size, [&](const Cell &After) {
      if (After.Offset != Next || After.Type->Is != CType::Code ||
          Keyed.contains(After.Id))
        return;
      Next += WordSize;
      Out.token(Out.part(Tokens[1].Id, Interior),
                slot(After, /*InObject=*/true)[1].Id);
    });
  }
  return Tokens;
}

Word Memory::retype(Word Pointer, Key Part) {
  Word::SourceList Slots;
  for (const Word::Source &S : Pointer.Sources) {
    if (!S.Pass && CFI_CLASS_OF(S.Id) == CFI_CLASS_OBJECT)
      Slots.push_back({Out.part(S.Id, Part), PassSlot | PassCell});
    else if (S.Pass & PassObject)
      Slots.push_back({loadPart(S.Id, Part), PassSlot | PassCell});
  }
  Pointer.keep(PassAll & ~PassObject);
  append_range(Pointer.Sources, Slots);
  return Pointer;
}

/// What a word is for, as far as two declarations of it must agree.
static uint64_t role(const CType *T, bool TypedWords) {
  if (T->Is != CType::Code)
    return T->Is == CType::Integer;
  return 2 + T->Arity + (TypedWords ? uint64_t(T->Narrower) << 16 : 0);
}

/// Equal for fields of two structs that agree up to and in those fields.
uint32_t Memory::layoutKey(const CType *T, const Cell &C) {
  Node Hash = 0;
  Layout.visit(Layout.anyObject(T), C.Offset + 1, [&](const Cell &Each) {
    Hash = cfi_flow_part(Hash + role(Each.Type, Layout.TypedWords),
                         Field + Each.Offset);
  });
  return uint32_t(Hash >> CFI_CLASS_BITS) | 1U << 31;
}

/// The token for the address of any object of a type; 0 if it needs none.
Node Memory::object(const CType *T) {
  if (auto It = Objects.find(T); It != Objects.end())
    return It->second;
  Node Token = 0;
  uint64_t Run = 0;
  SaveAndRestore Plain(Out.Why, Breach::None);
  for (const Cell &C : SmallVector<Cell>(Layout.exposed(T))) {
    if (Keyed.contains(C.Id))
      continue;
    Token = Out.named("struct " + T->Name, CFI_CLASS_OBJECT);
    Word::SourceList Address = slot(C, /*InObject=*/true);
    Word Inside{nullptr, {}, Address};
    // An offset needs only the twin. Outside code would fill the slot itself.
    if (!Layout.nesting(T, C).empty())
      Inside.keep(PassObject | PassCell);
    assign(Out.part(Token, Interior), Inside);
    if (C.Offset == 0)
      Out.token(Out.part(Token, Retyped), Address[0].Id);

    if (C.Type->Is == CType::Code && C.Offset == Run && !Layout.TypedWords) {
      Out.token(Out.part(Token, Leading), Address[0].Id);
      Run += WordSize;
    }

    // The field is one with its like in each struct that is viewed as this.
    uint32_t Like = layoutKey(T, C);
    Node Part = cfi_flow_part(Token, Like);
    Out.name(Part, Out.nameOf(C.Id) + " (viewed)");
    Out.copy(Part, C.Id, PassCode);
    Out.copy(C.Id, Part, PassCode);
    SaveAndRestore Viewed(Out.Why, Breach::View);
    Out.load(C.Id, Out.part(Token, Viewer), Like, PassCode);
    Out.store(Out.part(Token, Viewer), Like, C.Id, PassCode);
  }
  return Objects[T] = Token;
}

/// The node for what a pointer to this struct is made from where no unit sees
/// both ends: in an opaque handle, or when it is written through a void **.
Node Memory::handle(const CType *T) {
  auto [It, New] = Handles.try_emplace(T);
  if (!New)
    return It->second;
  Node Id = It->second = Out.named("<struct " + T->Name + " *>");
  SaveAndRestore Plain(Out.Why, Breach::None);
  Node Token = Out.named("struct " + T->Name, CFI_CLASS_OBJECT);
  object(T);
  Out.token(Id, Token);
  Out.copy(Out.part(Token, Viewer), Id, PassObject);
  return Id;
}

/// The named struct that a pointer type points to, if it may have functions.
const CType *Memory::recordBehind(const CType *Pointer) {
  if (Pointer->Is != CType::DataPointer)
    return nullptr;
  const CType *T = CTypes.pointee(Pointer);
  return T->isRecord() && (isHandle(T) || !Layout.exposed(T).empty()) ? T
                                                                      : nullptr;
}

void Memory::supply(const Place &At, uint64_t Size, Node Origin) {
  SmallVector<Cell> Words;
  Layout.visit(At, Size, [&](const Cell &C) { Words.push_back(C); });
  for (const Cell &C : Words) {
    // The declaration of a variable comes with no type for its pointers.
    if ((C.Type->Is == CType::Code || C.Type == CTypes.word(CType::Generic)) &&
        !Keyed.contains(C.Id))
      Out.copy(C.Id, Origin, PassCode);
    else if (C.Type->Is == CType::DataPointer &&
             CTypes.pointee(C.Type)->isRecord())
      Out.copy(supplier(CTypes.pointee(C.Type)), Origin, PassCode);
  }
}

/// The node that holds foreign code if outside code may have made such a
/// struct.
Node Memory::supplier(const CType *T) {
  Node Origin = Out.part(Layout.anyObject(T).Owner, Exported);
  if (Supplied.insert(T).second)
    supply(Layout.anyObject(T), T->Size, Origin);
  return Origin;
}

Word Memory::tokens(Word W) {
  if (W.Fresh)
    append_range(W.Sources, untypedMemory(Out));
  if (W.At) {
    bool Whole = false;
    if (!W.At->Scalar && !W.At->Anywhere)
      Layout.enclosing(*W.At, [&](const CType *T) {
        if (!T->isRecord() || Whole)
          return;
        Whole = true;
        if (Node Token = object(T)) {
          W.Sources.push_back({Token, 0});
          if (T->Anonymous)
            Layout.overlay(*W.At, T);
        }
      });
    if (!Whole)
      Layout.visit(*W.At, 1, [&](const Cell &C) {
        if (C.Id && !Keyed.contains(C.Id) &&
            (!W.At->Anywhere || C.Type->Is == CType::Code ||
             C.Id == W.At->Owner || !Layout.TypedWords))
          append_range(W.Sources, address(*W.At, C));
        else if (const CType *T = recordBehind(C.Type); T && !W.At->Anywhere)
          W.Sources.push_back({handle(T), 0});
      });
  }
  append_range(W.Sources, W.IfCode);
  W.IfCode.clear();
  W.At.reset();
  W.Fresh = false;
  return W;
}

/// Tokens for whatever an offset from the pointer can reach.
Word Memory::interior(Word Pointer) {
  SmallVector<Word::Source, 2> Fields;
  for (const Word::Source &S : Pointer.Sources) {
    if (!S.Pass && CFI_CLASS_OF(S.Id) == CFI_CLASS_OBJECT) {
      Fields.push_back({Out.part(S.Id, Interior), PassObject | PassCell});
    } else if (S.Pass & PassObject) {
      Fields.push_back({loadPart(S.Id, Interior, PassObject | PassCell),
                        PassObject | PassCell});
    }
  }
  Pointer.keep(PassAll & ~PassObject);
  append_range(Pointer.Sources, Fields);
  if (codeAt(Pointer.Type))
    append_range(Pointer.Sources, retype({nullptr, {}, Fields}).Sources);
  return Pointer;
}

Word Memory::advance(Word Pointer, int64_t Bytes) {
  if (!Bytes)
    return Pointer;
  if (Pointer.At && !Pointer.At->Anywhere) {
    Place &At = *Pointer.At;
    uint64_t Moved = At.Offset + Bytes;
    if (!At.Root->isRecord() && At.Root->Size && !At.Root->Element)
      At.Offset = 0; // One of an array of words.
    else if (Bytes > 0 || Moved < At.Offset)
      At.Offset = Moved;
    else if (At.Root->isRecord())
      Pointer.At.reset(); // It points to what contains the object.
    if (Pointer.At && At.Root->isRecord() && At.Offset >= At.Root->Size) {
      Pointer = interior(std::move(Pointer));
      append_range(Pointer.Sources, untypedMemory(Out));
      return Pointer;
    }
  }
  return interior(std::move(Pointer));
}

Word Memory::index(Word Pointer, uint64_t Stride) {
  if (Pointer.At && !Pointer.At->Root->carries() &&
      !Layout.indexes(*Pointer.At, Stride))
    Pointer.At->Anywhere = true;
  Word Moved = interior(Pointer);
  // Or the multiple is zero, or leads to another of an array.
  Pointer.keep(PassObject);
  append_range(Moved.Sources, Pointer.Sources);
  return Moved;
}

} // namespace cfi
