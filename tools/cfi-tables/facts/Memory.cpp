//===- Memory.cpp - Facts for conversions, loads and stores ---------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Memory.h"

#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

namespace cfi {

/// The classes of token that a value of each type is taken to carry.
static uint16_t carried(const CType *T) {
  switch (T->Is) {
  case CType::Code:
    return PassCode;
  case CType::WordPointer:
    return PassAll & ~PassCode;
  case CType::Generic:
    return getenv("GM") ? atoi(getenv("GM")) : PassAll;
  default:
    return getenv("IM") ? atoi(getenv("IM")) : PassAll;
  }
}

static void filter(Word &W, uint16_t Pass) {
  erase_if(W.Sources, [&](Word::Source &S) {
    return S.Pass ? !(S.Pass &= Pass) : !(Pass >> CFI_CLASS_OF(S.Id) & 1);
  });
}

Node untypedMemory(Facts &Out) {
  return Out.named("<untyped memory>", CFI_CLASS_SLOT);
}

/// The token for a word's address.
Node Memory::slot(const Cell &C) {
  if (C.Type->Is == CType::Bytes)
    return untypedMemory(Out);
  if (C.Type->Is != CType::Code)
    return C.Id;
  Node Token = C.Id | CFI_CLASS_SLOT;
  Out.name(Token, Out.nameOf(C.Id));
  Out.copy(Token, C.Id, PassCode);
  Out.copy(C.Id, Token, PassCode);
  return Token;
}

/// Equal for fields of two structs that agree in layout up to those fields.
uint32_t Memory::layoutKey(const CType *T, const Cell &C) {
  Node Hash = C.Offset;
  Layout.visit(Layout.anyObject(T), C.Offset, [&](const Cell &Before) {
    Hash = cfi_flow_part(Hash, Field + Before.Offset);
  });
  return uint32_t(Hash >> CFI_CLASS_BITS ^ Hash) | 1U << 31;
}

/// The token for the address of any object of a type; 0 if it needs none.
Node Memory::object(const CType *T) {
  if (auto It = Objects.find(T); It != Objects.end())
    return It->second;
  Node Token = 0;
  for (const Cell &C : SmallVector<Cell>(Layout.exposed(T))) {
    if (Keyed.contains(C.Id))
      continue;
    Token = Out.named("struct " + T->Name, CFI_CLASS_OBJECT);
    Out.token(Out.part(Token, Interior), slot(C));
    for (uint32_t Key : {layoutKey(T, C), uint32_t(Pointee)}) {
      if (Key == Pointee && C.Offset)
        continue;
      Node Part = cfi_flow_part(Token, Key);
      Out.name(Part, Out.nameOf(C.Id) + " (viewed)");
      Out.copy(Part, C.Id, PassCode);
      Out.copy(C.Id, Part, PassCode);
    }
  }
  return Objects[T] = Token;
}

/// The node for pointers of no type that are used as pointers to \p T.
Node Memory::viewer(const CType *T) {
  if (auto It = Viewers.find(T); It != Viewers.end())
    return It->second;
  Node Viewer = 0;
  for (const Cell &C : SmallVector<Cell>(Layout.exposed(T))) {
    if (Keyed.contains(C.Id))
      continue;
    Viewer = Out.named("(struct " + T->Name + " *)");
    Out.load(C.Id, Viewer, layoutKey(T, C), PassCode);
    Out.store(Viewer, layoutKey(T, C), C.Id, PassCode);
    // Only code outside a hosted program has functions for its interior.
    Out.load(C.Id, Viewer, Interior, PassCode);
  }
  return Viewers[T] = Viewer;
}

/// The node for functions that travel as data pointers of one type.
Node Memory::disguise(const CType *Pointer) {
  return Out.named("<function as " + CTypes.pointee(Pointer)->Name + " *>");
}

Word Memory::tokens(Word W) {
  if (W.Fresh)
    W.Sources.push_back({untypedMemory(Out), 0});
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
            (!W.At->Anywhere || C.Type->Is == CType::Code))
          W.Sources.push_back({slot(C), 0});
      });
  }
  W.At.reset();
  W.Fresh = false;
  return W;
}

Word Memory::convert(Word W, const CType *To) {
  if (!To)
    return tokens(std::move(W));
  auto IsDataPointer = [](const CType *T) {
    return T && T->Pointee &&
           (T->Is == CType::DataPointer || T->Is == CType::WordPointer);
  };
  if (W.Type && W.Type->Is == CType::Code && IsDataPointer(To))
    assign(disguise(To), W);
  if (To->Is == CType::Code && IsDataPointer(W.Type))
    W.Sources.push_back({disguise(W.Type), PassCode});

  if (To->Is == CType::DataPointer) {
    const CType *Target = CTypes.pointee(To);
    while (Target->Is == CType::Array)
      Target = Target->Element;
    W = Target->isRecord() ? view(W, Target)
                           : Word::at(Layout.anyObject(Target));
  } else if (To->carries()) {
    if (W.Fresh && To->Is == CType::WordPointer) {
      W.Fresh = false;
      W.Sources.push_back({Out.temporary("<allocation>"), 0});
    }
    W = tokens(std::move(W));
    filter(W, carried(To));
  } else {
    W = {};
  }
  W.Type = To;
  return W;
}

Word Memory::merge(Word A, Word B) {
  if (A.empty() || B.empty())
    return A.empty() ? B : A;
  if (A.Type == B.Type && A.Type && A.Type->Is == CType::DataPointer)
    return convert({}, A.Type);
  const CType *Type = A.Type && B.Type && A.Type->Is == B.Type->Is &&
                              A.Type->Is != CType::DataPointer
                          ? A.Type
                          : nullptr;
  A = tokens(std::move(A));
  A.Type = Type;
  append_range(A.Sources, tokens(std::move(B)).Sources);
  if (A.Sources.size() > 8)
    A.Sources = {{nodeOf(A, "<one of several>"), PassAll}};
  return A;
}

void Memory::assign(Node Dst, const Word &W) {
  for (const Word::Source &S : tokens(W).Sources)
    if (S.Pass)
      Out.copy(Dst, S.Id, S.Pass);
    else
      Out.token(Dst, S.Id);
}

Node Memory::nodeOf(const Word &W, const Twine &Name) {
  if (!W.At && !W.Fresh && W.Sources.size() == 1 && W.Sources[0].Pass)
    return W.Sources[0].Id;
  Node New = Out.temporary(Name);
  assign(New, W);
  return New;
}

Word Memory::view(const Word &Pointer, const CType *T) {
  Place Object = Layout.anyObject(T);
  if (Pointer.At)
    Layout.overlay(*Pointer.At, T);
  if (Pointer.Sources.empty())
    return Word::at(Object);

  Word Untyped{Pointer.Type, {}, Pointer.Sources};
  if (Pointer.Type && Pointer.Type->Is == CType::WordPointer) {
    // An array of words, used as a struct.
    for (const Cell &C : SmallVector<Cell>(Layout.exposed(T))) {
      assign(C.Id, convert(load(Untyped, WordSize), C.Type));
      store(Untyped, WordSize, Word::of(C.Id));
    }
  } else if (Node Viewer = viewer(T)) {
    filter(Untyped, PassObject | PassCode);
    assign(Viewer, Untyped);
  }
  return Word::at(Object);
}

/// Tokens for whatever an offset from the pointer can reach.
Word Memory::interior(Word Pointer) {
  SmallVector<Word::Source, 2> Fields;
  for (const Word::Source &S : Pointer.Sources) {
    if (!S.Pass && CFI_CLASS_OF(S.Id) == CFI_CLASS_OBJECT) {
      Fields.push_back({Out.part(S.Id, Interior), PassSlot});
    } else if (S.Pass & PassObject) {
      Fields.push_back({loadPart(S.Id, Interior, PassSlot), PassSlot});
    }
  }
  append_range(Pointer.Sources, Fields);
  return Pointer;
}

Word Memory::advance(Word Pointer, int64_t Bytes) {
  if (!Bytes)
    return Pointer;
  if (Pointer.At && !Pointer.At->Anywhere) {
    Place &At = *Pointer.At;
    uint64_t Moved = At.Offset + Bytes;
    if (Moved < At.Root->Size || (Bytes > 0 && !At.Root->isRecord()))
      At.Offset = At.Root->Size ? Moved % At.Root->Size : Moved;
    else if (!Layout.indexes(At, std::abs(Bytes)))
      Pointer.At.reset(); // It points to what contains or follows the object.
  }
  if (Bytes > 0)
    Pointer = interior(std::move(Pointer));
  filter(Pointer, PassAll & ~PassObject);
  return Pointer;
}

Word Memory::index(Word Pointer, uint64_t Stride) {
  if (Pointer.At && !Layout.indexes(*Pointer.At, Stride))
    Pointer.At->Anywhere = true;
  return interior(std::move(Pointer));
}

Node Memory::loadPart(Node Pointer, uint32_t Key, uint16_t Pass) {
  Node &Known = Loaded[{Pointer, Key}];
  if (!Known) {
    Known = Out.temporary("(*" + Out.nameOf(Pointer) + ")" + partName(Key));
    Out.load(Known, Pointer, Key, Pass);
  }
  return Known;
}

void Memory::storePart(Node Pointer, uint32_t Key, const Word &W) {
  for (const Word::Source &S : tokens(W).Sources) {
    if (S.Pass) {
      Out.store(Pointer, Key, S.Id, S.Pass);
      continue;
    }
    Node Holder = Out.temporary("&" + Out.nameOf(S.Id));
    Out.token(Holder, S.Id);
    Out.store(Pointer, Key, Holder);
  }
}

Word Memory::load(const Word &Pointer, uint64_t Size) {
  Word W;
  if (Pointer.At) {
    SmallVector<Cell, 2> Found;
    Layout.visit(*Pointer.At, Size, [&](const Cell &C) { Found.push_back(C); });
    if (Found.size() == 1 && Found[0].Type->Is != CType::Bytes)
      W.Type = Found[0].Type;
    if (W.Type && W.Type->Is == CType::DataPointer)
      return convert({}, W.Type);
    for (const Cell &C : Found) {
      Node Id = C.Type->Is == CType::Bytes ? untypedMemory(Out) : C.Id;
      if (Id && none_of(W.Sources, [&](auto &S) { return S.Id == Id; }))
        W.Sources.push_back({Id, PassAll});
    }
  }
  for (const Word::Source &S : Pointer.Sources) {
    if (!S.Pass) {
      W.Sources.push_back({S.Id, PassAll});
    } else if (S.Pass != PassCode) {
      W.Sources.push_back({loadPart(S.Id, Pointee), PassAll});
    }
  }
  if (!Pointer.At && Pointer.Type && Pointer.Type->Is == CType::WordPointer) {
    const CType *Target = CTypes.pointee(Pointer.Type);
    if (Target->carries())
      return convert(std::move(W), Target);
  }
  return W;
}

void Memory::store(const Word &Pointer, uint64_t Size, const Word &W) {
  if (W.empty())
    return;
  if (Pointer.At) {
    SmallVector<Cell, 2> Found;
    Layout.visit(*Pointer.At, Size, [&](const Cell &C) { Found.push_back(C); });
    for (const Cell &C : Found) {
      if (C.Id)
        assign(C.Type->Is == CType::Bytes ? untypedMemory(Out) : C.Id,
               convert(W, C.Type));
      else if (Found.size() == 1) // Else it is another member of a union.
        convert(W, C.Type);
    }
  }
  if (Pointer.Sources.empty() && !Pointer.Fresh)
    return;
  const CType *Target = Pointer.Type && Pointer.Type->Is == CType::WordPointer
                            ? CTypes.pointee(Pointer.Type)
                            : nullptr;
  Word Stored = convert(W, Target && Target->carries() ? Target : nullptr);
  if (Pointer.Fresh)
    assign(untypedMemory(Out), Stored);
  for (const Word::Source &To : Pointer.Sources) {
    if (!To.Pass)
      assign(To.Id, Stored);
    else if (To.Pass != PassCode)
      storePart(To.Id, Pointee, Stored);
  }
}

void Memory::copy(const Word &To, const Word &From, uint64_t Size) {
  if (Size < WordSize)
    return;
  if (To.At && From.At)
    Layout.copy(*To.At, *From.At, Size);

  // A struct on either side says what the other side points to.
  auto RecordAt = [&](const Word &Pointer) {
    const CType *Found = nullptr;
    if (Pointer.At && !Pointer.At->Scalar && !Pointer.At->Anywhere)
      Layout.enclosing(*Pointer.At, [&](const CType *T) {
        Found = !Found && T->isRecord() ? T : Found;
      });
    return Found;
  };
  const CType *ToRecord = RecordAt(To), *FromRecord = RecordAt(From);
  if (ToRecord && FromRecord)
    return;
  if (const CType *Record = ToRecord ? ToRecord : FromRecord) {
    const Word &Typed = ToRecord ? To : From, &Other = ToRecord ? From : To;
    if (Other.At)
      return;
    Layout.overlay(*Typed.At, Record);
    view(Other, Record);
  } else {
    store(To, WordSize, load(From, WordSize));
  }
}

} // namespace cfi
