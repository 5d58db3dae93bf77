//===- Draft.cpp - A first contract for a function that has none ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A draft errs by asking too much: a REF for each struct, WRITE for anything
// else that is not const, and nothing given in return.

#include "isolate/Draft.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Function.h"

using namespace llvm;

namespace cfi::isolate {

static std::string declare(const DIType *T, const std::string &Name);

static std::string parameters(const DISubroutineType &Type, bool Named) {
  std::vector<std::string> Each;
  for (unsigned N = 1; N < Type.getTypeArray().size(); ++N) {
    const DIType *T = Type.getTypeArray()[N];
    Each.push_back(T ? declare(T, Named ? "a" + utostr(N - 1) : "") : "...");
  }
  return "(" + (Each.empty() ? "void" : join(Each, ", ")) + ")";
}

/// A C declaration of \p Name, which may be a declarator or empty.
static std::string declare(const DIType *T, const std::string &Name) {
  std::string Rest = Name.empty() ? "" : " " + Name;
  if (!T)
    return "void" + Rest;
  auto *Derived = dyn_cast<DIDerivedType>(T);
  const DIType *Base = Derived ? Derived->getBaseType() : nullptr;
  switch (T->getTag()) {
  case dwarf::DW_TAG_pointer_type:
    return declare(Base, isa_and_nonnull<DISubroutineType>(Base)
                             ? "(*" + Name + ")"
                             : "*" + Name);
  case dwarf::DW_TAG_const_type:
  case dwarf::DW_TAG_volatile_type: {
    std::string Word =
        T->getTag() == dwarf::DW_TAG_const_type ? "const" : "volatile";
    return Base && Base->getTag() == dwarf::DW_TAG_pointer_type
               ? declare(Base, Word + Rest)
               : Word + " " + declare(Base, Name);
  }
  case dwarf::DW_TAG_restrict_type:
    return declare(Base, Name);
  case dwarf::DW_TAG_subroutine_type: {
    auto &Type = cast<DISubroutineType>(*T);
    return declare(Type.getTypeArray()[0], Name + parameters(Type, false));
  }
  case dwarf::DW_TAG_structure_type:
    return "struct " + T->getName().str() + Rest;
  case dwarf::DW_TAG_union_type:
    return "union " + T->getName().str() + Rest;
  case dwarf::DW_TAG_enumeration_type:
    return "enum " + T->getName().str() + Rest;
  default:
    return T->getName().str() + Rest;
  }
}

/// Looks through typedefs and qualifiers.
static const DIType *bare(const DIType *T, bool &Const) {
  while (isa_and_nonnull<DIDerivedType>(T) &&
         T->getTag() != dwarf::DW_TAG_pointer_type) {
    Const |= T->getTag() == dwarf::DW_TAG_const_type;
    T = cast<DIDerivedType>(T)->getBaseType();
  }
  return T;
}

static std::string clause(const DIType *T, const std::string &Name) {
  bool Const = false;
  auto *Pointer = dyn_cast_or_null<DIDerivedType>(bare(T, Const));
  if (!Pointer)
    return "";
  Const = false;
  const DIType *To = bare(Pointer->getBaseType(), Const);
  if (Const || isa_and_nonnull<DISubroutineType>(To))
    return "";
  if (To && To->getTag() == dwarf::DW_TAG_structure_type)
    return "\v\tpre(check(ref(" + To->getName().ltrim('_').str() + "), " +
           Name + "))";
  constexpr uint64_t Byte = 8;
  return "\v\tpre(check(write, " + Name +
         (To && To->getSizeInBits() > Byte ? "))" : ", SIZE))");
}

std::string draft(const Function &F) {
  const DISubprogram *Declared = F.getSubprogram();
  if (!Declared)
    return "";
  const DISubroutineType &Type = *Declared->getType();
  std::string Text = ("/* " + Declared->getFilename() + ":" +
                      Twine(Declared->getLine()) + " */\vfunction " +
                      declare(Type.getTypeArray()[0],
                              F.getName().str() + parameters(Type, true)))
                         .str();
  for (unsigned N = 1; N < Type.getTypeArray().size(); ++N)
    Text += clause(Type.getTypeArray()[N], "a" + utostr(N - 1));
  return Text + ";";
}

} // namespace cfi::isolate
