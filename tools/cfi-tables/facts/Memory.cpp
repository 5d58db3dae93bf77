//===- Memory.cpp - Facts for conversions, loads and stores ---------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Memory.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace cfi {

/// The classes of token that a value of each type is taken to carry.
static uint16_t carried(const CType *T, bool TypedWords) {
  switch (T->Is) {
  case CType::Code:
    return PassCode;
  case CType::WordPointer:
    return PassAll;
  case CType::Integer:
    if (TypedWords)
      return PassCode;
    [[fallthrough]];
  default:
    return PassCode | PassObject | (TypedWords ? 0 : PassCell);
  }
}

void Word::keep(uint16_t Pass) {
  erase_if(Sources, [&](Source &S) {
    return S.Pass ? !(S.Pass &= Pass) : !(Pass >> CFI_CLASS_OF(S.Id) & 1);
  });
}

namespace {
/// While it lives, facts bear a source's mark, unless they have one already.
struct Blame {
  Blame(Facts &Out, const Word::Source &S) : Why(Out.Why), Here(Out.Here) {
    if (Out.Why == Breach::None && S.Why != Breach::None) {
      Out.Why = S.Why;
      Out.Here = S.Where;
    }
  }
  SaveAndRestore<Breach> Why;
  SaveAndRestore<Location> Here;
};
} // namespace

/// The words at an address are used as pointers to a struct.
void Memory::share(const Word &Address, const CType *Record) {
  Word Words = tokens(Address);
  Words.keep(PassCell);
  if (Words.Sources.empty())
    return;
  Words.Type = nullptr;
  Word Held = load(Words, WordSize);
  Held.keep(PassObject);
  assign(handle(Record), Held);
  store(Words, WordSize, {nullptr, {}, {{handle(Record), PassObject}}});
}

/// The node for functions that travel as data pointers of one type.
Node Memory::disguise(const CType *Pointer) {
  return Out.named("<function as " + CTypes.pointee(Pointer)->Name + " *>");
}

/// The function pointer type that a pointer type points to, or null.
const CType *Memory::codeAt(const CType *T) {
  if (!T || T->Is != CType::WordPointer)
    return nullptr;
  for (T = CTypes.pointee(T); T->Element;)
    T = T->Element;
  return T->Is == CType::Code ? T : nullptr;
}

/// A call's result, used as an array of words, may be new memory. If so it
/// also brings, falsely, every struct that the allocator has ever taken back.
Word Memory::allocation(Word W, const CType *Pointer) {
  W.Fresh = W.Returned = false;
  Node New = Out.temporary("<allocation>");
  const CType *Element = codeAt(Pointer);
  if (!Element) {
    W.Sources.push_back({New, 0});
    return W;
  }
  W = tokens(std::move(W));
  Word Alone = retype(W, Bare);
  W = retype(std::move(W), Key(Alike + Element->Arity));
  append_range(W.Sources, Alone.Sources);
  append_range(W.Sources, slot({New, Element, 0}));
  W.Type = Pointer;
  return W;
}

Word Memory::marked(Word W, Breach Why) {
  for (Word::Source &S : concat<Word::Source>(W.Sources, W.IfCode))
    if (S.Why == Breach::None)
      S = {S.Id, S.Pass, Why, Out.Here};
  return W;
}

Word Memory::markCast(Word W, const CType *To) {
  bool FromCode = W.Type && W.Type->Is == CType::Code;
  // Without debug information, any pointer seems to be a void *.
  auto Known = [&](const CType *T) {
    return T && T != CTypes.word(CType::Generic);
  };
  if (Known(To) && (Known(W.Type) || W.Data) &&
      FromCode != (To->Is == CType::Code))
    return marked(std::move(W), Breach::Cast);
  return W;
}

Word Memory::convert(Word W, const CType *To) {
  if (!To)
    return tokens(std::move(W));
  W = markCast(std::move(W), To);
  if (To->Is != CType::Code)
    W.IfCode.clear();
  if (W.Type && W.Type->Is == CType::Code && To->Is == CType::DataPointer)
    assign(disguise(To), W);
  if (To->Is == CType::Code && W.Type && W.Type->Is == CType::DataPointer)
    W.Sources.push_back({disguise(W.Type), PassCode, Breach::Cast, Out.Here});

  if (To->Is == CType::DataPointer) {
    const CType *Target = CTypes.pointee(To);
    while (Target->Is == CType::Array)
      Target = Target->Element;
    if (const CType *Record = recordBehind(Target);
        Record && !(W.At && W.At->Root == Target))
      share(W, Record);
    W = Target->isRecord() ? view(W, Target)
                           : Word::at(Layout.anyObject(Target));
  } else if (To->carries()) {
    if ((W.Fresh || W.Returned) && To->Is == CType::WordPointer)
      W = allocation(std::move(W), To);
    W = tokens(std::move(W));
    if (codeAt(To) && !codeAt(W.Type))
      append_range(W.Sources, retype(W).Sources);
    W.keep(carried(To, Layout.TypedWords));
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
  for (const Word::Source &S : tokens(W).Sources) {
    Blame Marked(Out, S);
    if (S.Pass)
      Out.copy(Dst, S.Id, S.Pass);
    else
      Out.token(Dst, S.Id);
  }
}

Node Memory::nodeOf(const Word &W, const Twine &Name) {
  bool Single = !W.At && !W.Fresh && W.IfCode.empty() &&
                W.Sources.size() == 1 && W.Sources[0].Pass;
  if (Single && W.Sources[0].Why == Breach::None)
    return W.Sources[0].Id;
  Node New =
      Single ? Out.temporary(Out.nameOf(W.Sources[0].Id)) : Out.temporary(Name);
  assign(New, W);
  return New;
}

Word Memory::view(const Word &Pointer, const CType *T) {
  Place Object = Layout.anyObject(T);
  if (isHandle(T)) {
    Word Kept = tokens(Pointer);
    Kept.keep(PassAll & ~PassCode);
    assign(handle(T), Kept);
    return {nullptr, {}, {{handle(T), PassAll & ~PassCode}}};
  }
  // Another unit may know the struct only as a handle.
  if (!Layout.TypedWords)
    object(T);
  if (Pointer.At)
    Layout.overlay(*Pointer.At, T);
  if (Pointer.Sources.empty())
    return Word::at(Object);

  Word Untyped{Pointer.Type, {}, Pointer.Sources};
  if (Pointer.Type && Pointer.Type->Is == CType::WordPointer) {
    // An array of words, used as a struct.
    SaveAndRestore Viewed(Out.Why, Breach::View);
    for (const Cell &C : SmallVector<Cell>(Layout.exposed(T))) {
      assign(C.Id, convert(load(Untyped, WordSize), C.Type));
      store(Untyped, WordSize, convert(Word::of(C.Id), C.Type));
    }
    return Word::at(Object);
  }
  // A struct from outside may point to more. That is followed only from a
  // direct pointer: one in a union would seem to be of every member's type.
  for (const Word::Source &S : Untyped.Sources) {
    if (!Hosted || !(S.Pass & PassCode))
      continue;
    if (Pointer.Direct)
      Out.load(supplier(T), S.Id, Supplies, PassCode);
    else
      for (const Cell &C : SmallVector<Cell>(Layout.exposed(T)))
        if (C.Type->Is == CType::Code && !Keyed.contains(C.Id))
          Out.load(C.Id, S.Id, Supplies, PassCode);
  }
  if (Node Token = object(T)) {
    Untyped.keep(PassObject);
    assign(Out.part(Token, Viewer), Untyped);
  }
  return Word::at(Object);
}

static Breach throughPointer(const Facts &Out) {
  return Out.Why == Breach::None ? Breach::Address : Out.Why;
}

/// A node with just those addresses of words that pass from a source.
Node Memory::addresses(const Word::Source &S) {
  uint16_t Pass = S.Pass & (PassCell | PassSlot);
  if (Pass == (PassCell | PassSlot))
    return S.Id;
  Node &Known = Filtered[{S.Id, Pass}];
  if (!Known) {
    Known = Out.temporary(Out.nameOf(S.Id));
    Out.copy(Known, S.Id, Pass);
  }
  return Known;
}

Node Memory::loadPart(Node Pointer, uint32_t Key, uint16_t Pass) {
  Node &Known = Loaded[{Pointer, Key}];
  if (!Known) {
    Known = Out.temporary("(*" + Out.nameOf(Pointer) + ")" + partName(Key));
    SaveAndRestore Through(Out.Why,
                           Key == Pointee ? throughPointer(Out) : Out.Why);
    Out.load(Known, Pointer, Key, Pass);
  }
  return Known;
}

void Memory::storePart(Node Pointer, uint32_t Key, const Word &W) {
  for (const Word::Source &S : tokens(W).Sources) {
    Blame Marked(Out, S);
    if (S.Pass) {
      Out.store(Pointer, Key, S.Id, S.Pass);
      continue;
    }
    Node Holder = Out.temporary("&" + Out.nameOf(S.Id));
    Out.store(Pointer, Key, Holder);
    Out.Why = Breach::None;
    Out.token(Holder, S.Id);
  }
}

static bool isCode(const Cell &C) { return C.Type->Is == CType::Code; }

/// Characters count as a place for a word only where nothing else does.
SmallVector<Cell, 2> Memory::cellsAt(const Place &At, uint64_t Size) {
  SmallVector<Cell, 2> Found;
  Layout.visit(At, Size, [&](const Cell &C) { Found.push_back(C); });
  auto IsBytes = [](const Cell &C) { return C.Type->Is == CType::Bytes; };
  if (!all_of(Found, IsBytes))
    erase_if(Found, IsBytes);
  return Found;
}

Word Memory::load(const Word &Pointer, uint64_t Size) {
  Word W;
  if (Pointer.At) {
    SmallVector<Cell, 2> Found = cellsAt(*Pointer.At, Size);
    if (Found.size() == 1 && Found[0].Type->Is != CType::Bytes)
      W.Type = Found[0].Type;
    if (W.Type && W.Type->Is == CType::DataPointer)
      return convert({}, W.Type);
    for (const Cell &C : Found) {
      Node Id = C.Type->Is == CType::Bytes ? untypedWord(Out) : C.Id;
      if (Id && none_of(W.Sources, [&](auto &S) { return S.Id == Id; }))
        (Pointer.At->Anywhere && C.Type->Is == CType::Code ? W.IfCode
                                                           : W.Sources)
            .push_back({Id, PassAll});
      // A union's pointer may have been stored as any of its members.
      if (!Id && !Pointer.At->Anywhere && Size == WordSize)
        append_range(W.Sources, tokens(convert({}, C.Type)).Sources);
    }
    if (Pointer.At->Anywhere)
      W = marked(std::move(W), Breach::Address);
    else if (Size == WordSize && any_of(Found, isCode) &&
             !all_of(Found, isCode))
      W = marked(std::move(W), Breach::View);
  }
  for (const Word::Source &S : Pointer.Sources) {
    if (S.Pass & (PassCell | PassSlot))
      W.Sources.push_back({loadPart(addresses(S), Pointee), PassAll});
    else if (!S.Pass && CFI_CLASS_IS_WORD(CFI_CLASS_OF(S.Id)))
      W.Sources.push_back({S.Id, PassAll, Breach::Address, Out.Here});
  }
  if (!Pointer.At && Pointer.Type && Pointer.Type->Is == CType::WordPointer) {
    const CType *Target = CTypes.pointee(Pointer.Type);
    if (Target->carries())
      return convert(std::move(W), Target);
  }
  return W;
}

Word Memory::loadPointer(const Word &Pointer, Key Part) {
  Word W = load(Pointer, WordSize);
  if (W.Type)
    return W;
  Word Erased = tokens(Pointer);
  Erased.keep(PassObject);
  append_range(W.IfCode,
               load(retype(std::move(Erased), Part), WordSize).Sources);
  for (Word::Source &S : W.IfCode)
    S.Pass = PassCode;
  return W;
}

void Memory::store(const Word &Pointer, uint64_t Size, const Word &W) {
  if (W.empty())
    return;
  bool IsCode = W.Type && W.Type->Is == CType::Code;
  if (Pointer.At) {
    SaveAndRestore Through(Out.Why, Pointer.At->Anywhere ? throughPointer(Out)
                                                         : Out.Why);
    SmallVector<Cell, 2> Found = cellsAt(*Pointer.At, Size);
    for (const Cell &C : Found) {
      if (Pointer.At->Anywhere && C.Type->Is == CType::Code && !IsCode)
        continue;
      if (C.Id)
        assign(C.Type->Is == CType::Bytes
                   ? (IsCode ? untypedSlot(Out) : untypedWord(Out))
                   : C.Id,
               convert(W, C.Type));
      else if (Found.size() == 1) // Else it is another member of a union.
        convert(W, C.Type);
      else if (!Pointer.At->Anywhere && Size == WordSize)
        convert(tokens(W), C.Type);
    }
  }
  if (Pointer.Sources.empty() && !Pointer.Fresh)
    return;
  const CType *Target = Pointer.Type && Pointer.Type->Is == CType::WordPointer
                            ? CTypes.pointee(Pointer.Type)
                            : nullptr;
  Word Stored = convert(W, Target && Target->carries() ? Target : nullptr);
  Word Address = tokens({nullptr, {}, Pointer.Sources, {}, Pointer.Fresh});
  if (Layout.TypedWords && !IsCode && !codeAt(Pointer.Type) &&
      (!Target || Target->Is != CType::Generic))
    for (Word::Source &S : Address.Sources)
      if (S.Pass & PassSlot) // Just where the slot is not known on the spot.
        S.Pass = (S.Pass & ~PassSlot) | PassCode;
  if (IsCode && !codeAt(Pointer.Type))
    Address = retype(std::move(Address));
  SaveAndRestore Through(Out.Why, throughPointer(Out));
  for (const Word::Source &To : Address.Sources) {
    if (To.Pass & (PassCell | PassSlot))
      storePart(addresses(To), Pointee, Stored);
    else if (!To.Pass && CFI_CLASS_IS_WORD(CFI_CLASS_OF(To.Id)))
      assign(To.Id, Stored);
  }
}

/// A struct that starts with function pointers, copied to or from an array.
void Memory::copyLeading(const Word &To, const Word &From) {
  auto Slots = [&](const Word &Pointer, Key Part) {
    Word Found = tokens(Pointer);
    Found.keep(Part == Bare ? PassObject | PassSlot : PassObject);
    Found = retype(std::move(Found), Part);
    Found.keep(PassSlot);
    Found.Type = nullptr;
    return Found;
  };
  SaveAndRestore Viewed(Out.Why, Breach::View);
  for (auto [Into, OutOf] : {std::pair(Bare, Leading), {Leading, Bare}})
    store(Slots(To, Into), WordSize, load(Slots(From, OutOf), WordSize));
}

void Memory::copy(const Word &To, const Word &From, uint64_t Size) {
  if (Size < WordSize)
    return;
  // A length known only at run time stays within the member that it starts at.
  if (Size == Cells::ToEnd &&
      ((To.At && To.At->Scalar) || (From.At && From.At->Scalar)))
    Size = WordSize;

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
  if (To.At && From.At &&
      !(ToRecord && ToRecord == FromRecord && !ToRecord->Anonymous))
    Layout.copy(*To.At, *From.At, Size);
  if (ToRecord && FromRecord)
    return;
  if (const CType *Record = ToRecord ? ToRecord : FromRecord) {
    const Word &Typed = ToRecord ? To : From, &Other = ToRecord ? From : To;
    if (Other.At)
      return;
    Layout.overlay(*Typed.At, Record);
    view(Other, Record);
  } else {
    bool ToCode =
        To.At && !To.At->Anywhere && any_of(cellsAt(*To.At, WordSize), isCode);
    Word Moved = loadPointer(From, ToCode ? Retyped : Bare);
    if (!To.At && !Moved.IfCode.empty()) {
      // With no type on either side, function pointers go only to their like.
      Word Slots = retype(tokens(To), Bare);
      Slots.keep(PassSlot);
      store(Slots, WordSize, {nullptr, {}, Moved.IfCode});
      Moved.IfCode.clear();
    }
    // Elsewhere than in a wrapper of memcpy, the pointers are often an
    // allocator's, which brings every struct that it has taken back.
    auto IsParameter = [](const Word &W) { return W.Direct && !W.Returned; };
    if (Size > WordSize && !Layout.TypedWords && IsParameter(To) &&
        IsParameter(From))
      copyLeading(To, From);
    store(To, WordSize, Moved);
    Word Objects = tokens(From);
    Objects.keep(PassObject);
    for (const Word::Source &S : To.Sources)
      if (S.Pass & PassObject)
        storePart(S.Id, Viewer, Objects);
      else if (!S.Pass && CFI_CLASS_OF(S.Id) == CFI_CLASS_OBJECT)
        assign(Out.part(S.Id, Viewer), Objects);
  }
}

} // namespace cfi
