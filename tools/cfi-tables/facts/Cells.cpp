//===- Cells.cpp - The node that stands for each word of memory -----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Cells.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace cfi {

/// Elements past this many repeat what the earlier ones overlay.
static constexpr uint64_t ElementsVisited = 16;

struct Cells::Path {
  Node Owner;
  uint64_t InOwner, InRoot;
  const Path *Parent; ///< Null at the owner itself.
  StringRef Member;

  std::string members() const {
    return Parent
               ? Parent->members() + (Member.empty() ? "" : "." + Member.str())
               : "";
  }
};

/// How far a member reaches. An array at the end may be flexible.
static uint64_t extent(const CType *Record, const CType::Member &M) {
  bool Last = Record->Is == CType::Union || &M == &Record->Members.back();
  return Last && M.Type->Element && M.Type->Size <= M.Type->Element->Size
             ? Cells::ToEnd
             : M.Type->Size;
}

Place Cells::anyObject(const CType *T) {
  const CType *Named = T;
  while (Named->Element)
    Named = Named->Element;
  Node Owner = nodeId("struct " + Named->Name);
  Out.name(Owner, Named->Name);
  return {T, Owner};
}

void Cells::descend(const CType *T, Path At, uint64_t Begin, uint64_t End,
                    Visitor Visit) {
  if (T->Is == CType::Array) {
    uint64_t Stride = std::max<uint64_t>(T->Element->Size, 1);
    uint64_t First = Begin / Stride, Last = (End - 1) / Stride;
    for (uint64_t I = First; I <= Last && I < First + ElementsVisited; ++I) {
      Path Element = At;
      Element.InRoot += I * Stride;
      descend(T->Element, Element, I == First ? Begin % Stride : 0,
              std::min(End - I * Stride, Stride), Visit);
    }
  } else if (T->isRecord()) {
    if (!T->Anonymous)
      At = {anyObject(T).Owner, 0, At.InRoot, nullptr, ""};
    for (const CType::Member &M : T->Members) {
      uint64_t From = std::max(Begin, M.Offset);
      uint64_t To = std::min(End, M.Offset + extent(T, M));
      if (From < To)
        descend(M.Type,
                {At.Owner, At.InOwner + M.Offset, At.InRoot + M.Offset, &At,
                 M.Name},
                From - M.Offset, To - M.Offset, Visit);
    }
  } else if (T->carries()) {
    Node Id = cfi_flow_part(At.Owner, At.Parent ? Field + At.InOwner : 0);
    if (!Out.Names.count(Id)) {
      std::string Members = At.members();
      Out.name(Id, Out.nameOf(At.Owner) +
                       (Members.empty() ? "+" + std::to_string(At.InOwner)
                                        : Members));
    }
    Visit({Id, T, At.InRoot + Begin});
  } else if (T->Is == CType::DataPointer) {
    Visit({0, T, At.InRoot});
  }
}

void Cells::visit(const Place &At, uint64_t Size, Visitor Visit) {
  uint64_t Begin = At.Anywhere ? 0 : At.Offset;
  uint64_t End = At.Anywhere ? ToEnd : Begin + Size;
  if (!At.Root->isRecord() && At.Root->Size > WordSize)
    End = std::min(End, std::max(At.Root->Size, Begin + WordSize));
  if (Begin < End)
    descend(At.Root, {At.Owner, 0, 0, nullptr, ""}, Begin, End, Visit);
}

void Cells::containing(const CType *T, uint64_t Offset,
                       function_ref<void(const CType *, uint64_t)> Visit) {
  Visit(T, Offset);
  if (T->Element && T->Element->Size)
    containing(T->Element, Offset % T->Element->Size, Visit);
  for (const CType::Member &M : T->Members)
    if (Offset >= M.Offset && Offset - M.Offset < extent(T, M))
      containing(M.Type, Offset - M.Offset, Visit);
}

void Cells::enclosing(const Place &At,
                      function_ref<void(const CType *)> Visit) {
  containing(At.Root, At.Offset, [&](const CType *T, uint64_t Offset) {
    if (T->Is == CType::Union)
      joinMembers(T);
    if (Offset == 0)
      Visit(T);
  });
}

bool Cells::indexes(const Place &At, uint64_t Stride) {
  bool Found = At.Root->Size == Stride;
  containing(At.Root, At.Offset, [&](const CType *T, uint64_t) {
    Found |= T->Element && T->Element->Size && Stride % T->Element->Size == 0;
  });
  return Found;
}

/// Members that are named structs have nodes of their own, which must agree.
void Cells::joinMembers(const CType *Union) {
  if (!Joined.insert(Union).second)
    return;
  for (const CType::Member &A : Union->Members)
    for (const CType::Member &B : Union->Members)
      if (A.Type != B.Type && A.Type->isRecord() && !A.Type->Anonymous &&
          B.Type->isRecord() && !B.Type->Anonymous)
        copy(anyObject(A.Type), anyObject(B.Type),
             std::min(A.Type->Size, B.Type->Size), /*Reused=*/TypedWords);
}

/// Whether two places have their words at the same offsets.
bool Cells::alike(const Place &A, const Place &B, uint64_t Size) {
  auto Offsets = [&](const Place &At) {
    std::set<uint64_t> Found;
    visit(At, Size, [&](const Cell &C) {
      if (C.Type->Is != CType::Bytes)
        Found.insert(C.Offset - At.Offset);
    });
    return Found;
  };
  if (A.Anywhere || B.Anywhere)
    return false;
  std::set<uint64_t> OfA = Offsets(A), OfB = Offsets(B);
  auto [InA, InB] =
      std::mismatch(OfA.begin(), OfA.end(), OfB.begin(), OfB.end());
  return InA == OfA.end() || InB == OfB.end();
}

void Cells::copy(const Place &To, const Place &From, uint64_t Size,
                 bool Reused) {
  if (To.Root == From.Root && To.Owner == From.Owner &&
      To.Offset == From.Offset && !To.Anywhere && !From.Anywhere)
    return;
  // Unless the layouts agree, the memory is being reused, not reinterpreted;
  // then only function pointers are taken to meet.
  bool Alike = !Reused && alike(To, From, Size);
  bool Same = false;
  containing(To.Root, To.Offset, [&](const CType *A, uint64_t InA) {
    containing(From.Root, From.Offset, [&](const CType *B, uint64_t InB) {
      Same |= A == B && InA == InB && (A->Size >= Size || Size == ToEnd);
    });
  });
  auto Send = [&](const Cell &Dst, const Cell &Src) {
    auto Either = [&](CType::Kind Is) {
      return Dst.Type->Is == Is || Src.Type->Is == Is;
    };
    if (Alike && !Dst.Id && !Src.Id && Dst.Type != Src.Type)
      Reinterpreted(Dst.Type, Src.Type);
    // Bytes that hold a struct leave as that struct, whose fields are intact.
    if (!Dst.Id || !Src.Id || Either(CType::Bytes))
      return;
    SaveAndRestore Viewed(Out.Why, Same ? Out.Why : Breach::View);
    if (Alike)
      Out.copy(Dst.Id, Src.Id, Either(CType::Code) ? PassCode : PassAll);
    else if (Dst.Type->Is == CType::Code && Src.Type->Is == CType::Code)
      Out.copy(Dst.Id, Src.Id, PassCode);
  };
  auto Opposite = [&](const Place &Here, const Cell &C, Place There) {
    There.Anywhere |= Here.Anywhere;
    There.Offset += Here.Anywhere ? 0 : C.Offset - Here.Offset;
    return There;
  };
  // Each side in turn, since only the start of a long array is visited.
  visit(From, Size, [&](const Cell &Src) {
    visit(Opposite(From, Src, To), 1, [&](const Cell &Dst) { Send(Dst, Src); });
  });
  visit(To, Size, [&](const Cell &Dst) {
    visit(Opposite(To, Dst, From), 1, [&](const Cell &Src) { Send(Dst, Src); });
  });
}

void Cells::overlay(const Place &At, const CType *T) {
  bool Same = false;
  enclosing(At, [&](const CType *Found) { Same |= Found == T; });
  // At an unknown offset there is taken to be a real object of that type.
  if ((Same && !T->Anonymous) || At.Anywhere || !T->Size ||
      !Overlaid.insert({At.Root, At.Owner, At.Offset, T}).second)
    return;
  copy(anyObject(T), At, T->Size);
  copy(At, anyObject(T), T->Size);
}

SmallVector<const CType *, 2> Cells::nesting(const CType *T, const Cell &C) {
  SmallVector<const CType *, 2> Found;
  containing(T, C.Offset, [&](const CType *Inner, uint64_t Offset) {
    if (Inner->isRecord() && !Inner->Anonymous && Offset != C.Offset)
      Found.push_back(Inner);
  });
  return Found;
}

/// Whether a struct has a single function pointer, as a timer or a task has.
static bool isCallback(const CType *T) {
  return count_if(T->Members, [](const CType::Member &M) {
           return M.Type->Is == CType::Code;
         }) == 1;
}

ArrayRef<Cell> Cells::exposed(const CType *T) {
  if (auto It = Exposed.find(T); It != Exposed.end())
    return It->second;
  std::vector<Cell> Found;
  visit(anyObject(T), T->Size, [&](const Cell &C) {
    if (C.Type->Is != CType::Code &&
        (TypedWords || !C.Id || C.Type->Is == CType::Bytes))
      return;
    // Most of a kernel's objects have a callback inside, and would be joined.
    if (!TypedWords || none_of(nesting(T, C), isCallback))
      Found.push_back(C);
  });
  return Exposed[T] = std::move(Found);
}

} // namespace cfi
