//===- Types.h - C types, as far as pointer flow cares --------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Bitcode has one pointer type, so declared types come from debug information.
// Where a unit has none for a struct, the IR type stands in: it gives the same
// name and offsets, and every word in it may hold anything.

#ifndef CFI_FACTS_TYPES_H
#define CFI_FACTS_TYPES_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <string>
#include <vector>

namespace llvm {
class DataLayout;
class DICompositeType;
class DIType;
class Module;
class Type;
} // namespace llvm

namespace cfi {

constexpr uint64_t WordSize = 8;

struct CType {
  enum Kind {
    Narrow,      ///< Cannot hold a pointer.
    DataPointer, ///< Points at something that its type alone identifies.
    Code,        ///< A function pointer.
    Integer,     ///< An integer as wide as a pointer.
    Generic,     ///< void * or char *.
    WordPointer, ///< Points at one of the four kinds from Code to this one.
    Bytes,       ///< A character array: storage of no type.
    Array,
    Struct,
    Union,
  };
  struct Member {
    uint64_t Offset;
    llvm::StringRef Name;
    const CType *Type;
  };

  /// Whether tokens flow through a value of this type.
  bool carries() const { return Is >= Code && Is <= Bytes; }
  bool isRecord() const { return Is >= Struct; }

  Kind Is = Narrow;
  uint64_t Size = 0;
  /// For Code: twice its parameters, plus one if it has a result.
  uint32_t Arity = 0;
  /// For Code: a bit for each parameter that is narrower than a pointer.
  uint32_t Narrower = 0;
  /// A record's tag or typedef. One that has neither is Anonymous: its fields
  /// belong to what contains it, and its Name is where it was declared.
  std::string Name;
  bool Anonymous = false;
  bool Opaque = false; ///< A record that this unit only declares.
  const CType *Element = nullptr;
  const llvm::DIType *Pointee = nullptr;
  std::vector<Member> Members;
};

class Types {
public:
  explicit Types(const llvm::Module &M);

  const CType *get(const llvm::DIType *T);
  const CType *get(llvm::Type *T);
  const CType *pointee(const CType *Pointer) { return get(Pointer->Pointee); }
  /// Entry \p N of a function's type: its result, then its parameters. Null if
  /// that is not known, or if some entry does not take exactly one register.
  const CType *signature(const llvm::DIType *Function, unsigned N);
  const CType *word(CType::Kind Is) const { return &Words[Is]; }
  /// The struct or union of that name, if this unit describes one.
  const CType *record(llvm::StringRef Name);
  /// The named structs and unions of a size, in the order of their names.
  std::vector<const CType *> recordsOfSize(uint64_t Size);

private:
  CType &make(const void *Key, CType::Kind Is, uint64_t Size);
  const CType *array(const void *Key, const CType *Element, uint64_t Size);
  CType::Kind pointerKind(const llvm::DIType *To);

  const llvm::DataLayout &Layout;
  CType Words[CType::Bytes];
  std::deque<CType> All;
  llvm::DenseMap<const void *, const CType *> Known;
  llvm::DenseMap<const llvm::DIType *, llvm::StringRef> Typedefs;
  llvm::StringMap<std::vector<const llvm::DICompositeType *>> Records;
};

} // namespace cfi

#endif
