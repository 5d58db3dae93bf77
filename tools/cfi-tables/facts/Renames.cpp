//===- Renames.cpp - Functions that the assembler or the linker renames ---===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Renames.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace cfi {

/// A call to \p Name arrives at \p Target.
static void forward(Facts &Out, Node Name, Node Target) {
  for (uint32_t Key : {uint32_t(Result), Result + 1})
    Out.copy(Out.part(Name, Key), Out.part(Target, Key));
  auto Pass = [&](uint32_t Key) {
    Out.copy(Out.part(Target, Key), Out.part(Name, Key));
  };
  Pass(Varargs);
  // The parameters that either end uses have names by now.
  constexpr unsigned MaxArguments = 127;
  for (uint32_t Key = Argument; Key < Argument + MaxArguments; ++Key)
    if (Out.Names.count(cfi_flow_part(Target, Key)) ||
        Out.Names.count(cfi_flow_part(Name, Key)))
      Pass(Key);
}

void addAssemblerAliases(const Module &M, Facts &Out) {
  const Regex Alias("^(\\.(set|equ|equiv)[ \t]+)?([[:alnum:]_.$]+)"
                    "[ \t]*[,=][ \t]*([[:alnum:]_.$]+)$");
  for (StringRef Rest = M.getModuleInlineAsm(); !Rest.empty();) {
    StringRef Statement = Rest.take_front(Rest.find_first_of(";\n"));
    Rest = Rest.substr(Statement.size() + 1);
    SmallVector<StringRef, 5> Parts;
    if (!Alias.match(Statement.trim(), &Parts))
      continue;
    const llvm::Function *F = M.getFunction(Parts[4]);
    if (!F)
      continue;
    Node Name = Out.function(Parts[3], /*Local=*/false);
    forward(Out, Name, Out.function(Parts[4], F->hasLocalLinkage()));
    Out.Functions.push_back({Name, Out.intern(Parts[3]), 0, Function::Defined});
  }
}

void addWrappers(ArrayRef<std::string> Arguments, Facts &All) {
  All.Here = {All.intern("<--wrap>"), 0};
  for (size_t I = 0; I < Arguments.size(); ++I) {
    StringRef Name = Arguments[I];
    if (!Name.consume_front("--") && !Name.consume_front("-"))
      continue;
    if (Name == "wrap" && I + 1 < Arguments.size())
      Name = Arguments[++I];
    else if (!Name.consume_front("wrap="))
      continue;
    auto Named = [&](StringRef Prefix) {
      return All.function((Prefix + Name).str(), /*Local=*/false);
    };
    Node Plain = Named(""), Wrapper = Named("__wrap_"), Real = Named("__real_");
    forward(All, Plain, Wrapper);
    forward(All, Real, Plain);
    All.Functions.push_back(
        {Real, All.intern(All.nameOf(Real)), 0, Function::Defined});

    // The function's address is now the wrapper's.
    for (Fact &F : All.Flows)
      if (F.Flow.cf_kind == CFI_FACT_TOKEN && F.Flow.cf_src == Plain)
        F.Flow.cf_src = Wrapper;
    uint32_t Taken = 0;
    for (Function &F : All.Functions)
      if (F.Id == Plain) {
        Taken |= F.Flags & Function::Taken;
        F.Flags &= ~Function::Taken;
      }
    All.Functions.push_back(
        {Wrapper, All.intern(All.nameOf(Wrapper)), 0, Taken});
  }
}

} // namespace cfi
