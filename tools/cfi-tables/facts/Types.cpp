//===- Types.cpp - C types, as far as pointer flow cares ------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Types.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace cfi {

/// Looks through typedefs, qualifiers and enumerations.
static const DIType *strip(const DIType *T) {
  while (T) {
    if (auto *Derived = dyn_cast<DIDerivedType>(T);
        Derived && T->getTag() != dwarf::DW_TAG_pointer_type)
      T = Derived->getBaseType();
    else if (T->getTag() == dwarf::DW_TAG_enumeration_type)
      T = cast<DICompositeType>(T)->getBaseType();
    else
      break;
  }
  return T;
}

static bool isRecord(const DIType *T) {
  return T && (T->getTag() == dwarf::DW_TAG_structure_type ||
               T->getTag() == dwarf::DW_TAG_union_type);
}

Types::Types(const Module &M) : Layout(M.getDataLayout()) {
  for (int Is = CType::Narrow; Is < CType::Bytes; ++Is) {
    Words[Is].Is = CType::Kind(Is);
    Words[Is].Size = Is == CType::Narrow ? 1 : WordSize;
  }
  DebugInfoFinder Finder;
  Finder.processModule(M);
  for (const DIType *T : Finder.types()) {
    const DIType *Named = T;
    if (T->getTag() == dwarf::DW_TAG_typedef) {
      Named = cast<DIDerivedType>(T)->getBaseType();
      if (!isRecord(Named) || !Named->getName().empty())
        continue;
      Typedefs.try_emplace(Named, T->getName());
    }
    if (isRecord(Named) && !Named->isForwardDecl() && !T->getName().empty())
      Records[T->getName()].push_back(cast<DICompositeType>(Named));
  }
}

CType &Types::make(const void *Key, CType::Kind Is, uint64_t Size) {
  CType &T = All.emplace_back();
  T.Is = Is;
  T.Size = Size;
  Known[Key] = &T;
  return T;
}

const CType *Types::array(const void *Key, const CType *Element,
                          uint64_t Size) {
  bool OfBytes = Element->Is == CType::Narrow && Element->Size == 1;
  CType &T = make(Key, OfBytes ? CType::Bytes : CType::Array, Size);
  T.Element = Element;
  return &T;
}

CType::Kind Types::pointerKind(const DIType *To) {
  To = strip(To);
  while (To && To->getTag() == dwarf::DW_TAG_array_type)
    To = strip(cast<DICompositeType>(To)->getBaseType());
  if (!To || (isa<DIBasicType>(To) && To->getSizeInBits() == 8))
    return CType::Generic;
  if (isa<DISubroutineType>(To))
    return CType::Code;
  if (isRecord(To)) // A va_list is a cursor over words.
    return To->getName() == "__va_list_tag" ? CType::WordPointer
                                            : CType::DataPointer;
  return get(To)->carries() ? CType::WordPointer : CType::DataPointer;
}

const CType *Types::get(const DIType *T) {
  T = strip(T);
  if (!T)
    return word(CType::Narrow);
  if (const CType *Found = Known.lookup(T))
    return Found;
  uint64_t Size = T->getSizeInBits() / 8;

  if (auto *Pointer = dyn_cast<DIDerivedType>(T)) {
    CType &New = make(T, pointerKind(Pointer->getBaseType()), WordSize);
    New.Pointee = Pointer->getBaseType();
    if (auto *Call = dyn_cast_or_null<DISubroutineType>(strip(New.Pointee));
        Call && Call->getTypeArray().size()) {
      DITypeRefArray Entries = Call->getTypeArray();
      New.Arity = (Entries.size() - 1) * 2 + (Entries[0] != nullptr);
      for (unsigned N = 1; N < Entries.size(); ++N)
        if (const DIType *Entry = strip(Entries[N]))
          New.Narrower |=
              (Entry->getSizeInBits() < WordSize * 8 && isa<DIBasicType>(Entry))
              << N % 32;
    }
    return &New;
  }
  if (auto *Basic = dyn_cast<DIBasicType>(T))
    return &make(T,
                 Size >= WordSize && Basic->getSignedness() ? CType::Integer
                                                            : CType::Narrow,
                 Size);
  if (T->getTag() == dwarf::DW_TAG_array_type)
    return array(T, get(cast<DICompositeType>(T)->getBaseType()), Size);
  if (!isRecord(T))
    return word(CType::Narrow);
  if (T->getName() == "__va_list_tag")
    return &make(T, CType::WordPointer, Size);

  CType &New = make(
      T, T->getTag() == dwarf::DW_TAG_union_type ? CType::Union : CType::Struct,
      Size);
  New.Opaque = T->isForwardDecl();
  New.Name = T->getName().empty() ? Typedefs.lookup(T) : T->getName();
  if ((New.Anonymous = New.Name.empty()))
    New.Name =
        (sys::path::filename(T->getFilename()) + ":" + Twine(T->getLine()))
            .str();
  for (const DINode *Element : cast<DICompositeType>(T)->getElements())
    if (auto *Field = dyn_cast<DIDerivedType>(Element);
        Field && !Field->isBitField())
      New.Members.push_back({Field->getOffsetInBits() / 8, Field->getName(),
                             get(Field->getBaseType())});
  return &New;
}

const CType *Types::get(Type *T) {
  if (const CType *Found = Known.lookup(T))
    return Found;
  if (!T->isSized())
    return word(CType::Narrow);
  if (T->isPointerTy())
    return word(CType::Generic);
  uint64_t Size = Layout.getTypeAllocSize(T);
  if (T->isArrayTy())
    return array(T, get(T->getArrayElementType()), Size);
  auto *Record = dyn_cast<StructType>(T);
  if (!Record)
    return &make(T,
                 Size >= WordSize && T->isIntOrIntVectorTy() ? CType::Integer
                                                             : CType::Narrow,
                 Size);

  // Clang calls it "struct.NAME" or "union.NAME", and numbers the repeats.
  auto [Keyword, Rest] =
      (Record->hasName() ? Record->getName() : "struct.anon").split('.');
  StringRef Name = Rest.split('.').first;
  if (Name == "__va_list_tag")
    return &make(T, CType::WordPointer, Size);
  for (const DICompositeType *Described : Records.lookup(Name))
    if (Described->getSizeInBits() / 8 == Size) {
      const CType *Found = get(Described);
      return Known[T] = Found;
    }

  CType &New = make(T, Keyword == "union" ? CType::Union : CType::Struct, Size);
  New.Name = Name;
  New.Anonymous = Name == "anon";
  const StructLayout *Offsets = Layout.getStructLayout(Record);
  for (auto [Index, Element] : enumerate(Record->elements()))
    New.Members.push_back({Offsets->getElementOffset(Index), "", get(Element)});
  // Only one member of a union shows; the others may put a word anywhere.
  if (New.Is == CType::Union)
    for (uint64_t Offset = 0; Offset < std::min<uint64_t>(Size, 256);
         Offset += WordSize)
      New.Members.push_back({Offset, "", word(CType::Generic)});
  return &New;
}

const CType *Types::signature(const DIType *Function, unsigned N) {
  auto *Type = dyn_cast_or_null<DISubroutineType>(strip(Function));
  if (!Type)
    return nullptr;
  DITypeRefArray Entries = Type->getTypeArray();
  for (const DIType *Entry : Entries)
    if (get(Entry)->Size > WordSize || get(Entry)->isRecord())
      return nullptr;
  return N < Entries.size() && Entries[N] ? get(Entries[N]) : nullptr;
}

std::vector<const CType *> Types::recordsOfSize(uint64_t Size) {
  std::vector<const CType *> Found;
  for (const auto &Named : Records)
    for (const DICompositeType *T : Named.second)
      if (T->getSizeInBits() / 8 == Size)
        Found.push_back(get(T));
  sort(Found, [](const CType *A, const CType *B) { return A->Name < B->Name; });
  return Found;
}

const CType *Types::record(StringRef Name) {
  auto It = Records.find(Name);
  return It == Records.end() ? nullptr : get(It->second.front());
}

} // namespace cfi
