//===- Extract.cpp - Flow facts from a unit's bitcode ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Extract.h"
#include "facts/Devices.h"
#include "facts/Renames.h"
#include "facts/Unit.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace cfi {

/// Differs between any two units that can be linked together.
static std::string unitName(const Module &M) {
  std::string Identity = M.getSourceFileName();
  for (const DICompileUnit *Source : M.debug_compile_units())
    Identity += Source->getDirectory();
  for (const GlobalValue &Global : M.global_values())
    Identity += Global.getName();
  return utohexstr(xxh3_64bits(Identity) ^
                   StructuralHash(M, /*DetailedHash=*/true));
}

/// A call to \p Name is a call to each function in \p Targets.
static void forward(Unit &U, const GlobalValue &Name, const Word &Targets) {
  Node Id = U.function(Name).Id, Callee = U.Out.part(Id, Interior);
  U.Mem.assign(Callee, Targets);
  unsigned Count = cast<FunctionType>(Name.getValueType())->getNumParams();
  for (uint32_t Key = Argument; Key < Argument + Count; ++Key)
    U.Out.store(Callee, Key, U.Out.part(Id, Key));
  U.Out.store(Callee, Varargs, U.Out.part(Id, Varargs));
  for (uint32_t Key : {uint32_t(Result), Result + 1})
    U.Out.load(U.Out.part(Id, Key), Callee, Key);
}

static void modelIndirectCalls(Unit &U, const llvm::Function &F,
                               const Rules::Model &Model) {
  Node Id = U.function(F).Id;
  auto Operand = [&](unsigned N) {
    return Word::of(U.Out.part(Id, Argument + Model.Arguments[N]));
  };
  U.Mem.assign(U.Out.part(Id, Result),
               U.applyModel(Model, Operand, Cells::ToEnd));
}

Facts extractFacts(Module &M, const Rules &R, bool Hosted) {
  Facts Out(unitName(M));
  Unit U(M, R, Hosted, Out);
  Location Whole{Out.intern(M.getSourceFileName()), 0};

  for (const GlobalVariable &Variable : M.globals()) {
    Out.Here = Whole;
    if (Variable.hasInitializer())
      U.define(Variable);
  }
  for (llvm::Function &F : M) {
    Out.Here = Whole;
    if (!F.isDeclaration())
      extractBody(U, F);
  }

  Out.Here = Whole;
  for (const GlobalAlias &Alias : M.aliases()) {
    Word Target = U.constant(Alias.getAliasee());
    if (Alias.getValueType()->isFunctionTy()) {
      forward(U, Alias, Target);
    } else if (Target.At) {
      Place Named = *Target.At;
      Named.Owner = Out.variable(symbolOf(Alias), Alias.hasLocalLinkage());
      U.Layout.copy(Named, *Target.At, Cells::ToEnd);
      U.Layout.copy(*Target.At, Named, Cells::ToEnd);
    }
  }
  // A modelled function may also be called through a pointer.
  for (const llvm::Function &F : M)
    if (auto It = R.Models.find(symbolOf(F));
        It != R.Models.end() && !F.hasLocalLinkage() && F.hasAddressTaken())
      modelIndirectCalls(U, F, It->second);
  for (const GlobalIFunc &IFunc : M.ifuncs()) {
    Node Resolver = U.function(*IFunc.getResolverFunction()).Id;
    Out.token(Out.named("<resolvers>"), Resolver);
    forward(U, IFunc, Word::of(Out.part(Resolver, Result)));
  }
  addAssemblerAliases(M, Out);
  followDevices(U, M);
  return Out;
}

} // namespace cfi
