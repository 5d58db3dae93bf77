//===- Boundary.cpp - Facts that only the whole link can state ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "solve/Boundary.h"
#include "facts/Memory.h"
#include "facts/Rules.h"
#include "support/Diagnostics.h"

#include <map>

using namespace llvm;

namespace cfi {

/// The least number of parameters that C lets a function have.
static constexpr unsigned MaxArguments = 127;
static constexpr unsigned RegisterArguments = 6;

Node foreignCode() { return nodeId("<foreign code>", CFI_CLASS_CODE); }

void mergeFunctions(Facts &All) {
  std::map<Node, Function> ById;
  for (const Function &F : All.Functions) {
    Function &Known = ById.try_emplace(F.Id, F).first->second;
    if (F.Type && (!Known.Type || F.Flags & Function::Defined))
      Known.Type = F.Type;
    Known.Flags |= F.Flags;
  }
  All.Functions.clear();
  append_range(All.Functions, make_second_range(ById));
}

Node lentCode() { return nodeId("<lent>"); }

void addOutsideWorld(Facts &All, function_ref<bool(StringRef)> IsExported) {
  All.Here = {All.intern("<outside the program>"), 0};
  Node Foreign = All.named("<foreign code>", CFI_CLASS_CODE);
  Node Supplied = All.part(Foreign, Supplies);
  All.token(Supplied, Foreign);
  All.token(All.named("<looked up>"), Foreign);

  // An argument of outside code may come back as a pointer that it returns, as
  // an argument of a callback, or through a pointer to a plain word.
  Node Outside = All.named("<outside>"), Words = All.named("<outside words>");
  Node Returned = All.named("<returned from outside>");
  All.copy(Returned, Outside);
  Node Untyped = All.named("<memory from outside>");
  for (const Word::Source &Token : untypedMemory(All))
    All.token(Untyped, Token.Id);
  All.copy(Returned, Untyped);
  All.copy(untypedSlot(All), untypedWord(All), PassCode);
  All.load(Outside, Outside, Result);
  All.store(Outside, Exported, Supplied);
  All.store(Outside, Passed, Outside);
  All.store(Words, Pointee, Outside);

  // It may read the function pointers that it is shown, and put its own there.
  Node Shown = All.named("<shown outside>"), Lent = All.named("<lent>");
  All.load(Shown, Shown, Interior, PassSlot);
  All.load(Lent, Shown, Pointee, PassCode);
  All.store(Shown, Pointee, Supplied);
  All.copy(Lent, Outside, PassCode);

  auto Parameters = [&](Node Id, bool Indirectly) {
    SmallVector<Node> Found;
    for (uint32_t Key = Argument; Key < Argument + MaxArguments; ++Key)
      if (All.Names.count(cfi_flow_part(Id, Key)) ||
          (Indirectly && Key < Argument + RegisterArguments))
        Found.push_back(All.part(Id, Key));
    Found.push_back(All.part(Id, Varargs));
    return Found;
  };
  auto Undefined = [&](Node Id, bool Indirectly, bool GivesPointer) {
    for (Node Parameter : Parameters(Id, Indirectly)) {
      All.copy(Outside, Parameter);
      All.copy(Words, Parameter, PassCell);
      All.copy(Shown, Parameter, PassObject | PassSlot);
    }
    if (GivesPointer) {
      All.copy(All.part(Id, Result), Returned);
      All.token(All.part(Id, Result), Foreign);
    }
  };
  Undefined(Foreign, true, true);
  for (const Function &F : All.Functions) {
    if (F.Signature || F.Flags & Function::Local)
      continue;
    if (F.Flags & Function::Variable) {
      if (!(F.Flags & Function::Defined) || IsExported(All.text(F.Symbol)))
        All.token(All.part(F.Id, Exported), Foreign);
    } else if (!(F.Flags & Function::Defined)) {
      if (!(F.Flags & Function::Modelled))
        Undefined(F.Id, F.Flags & Function::Taken,
                  F.Flags & Function::GivesPointer);
    } else if (IsExported(All.text(F.Symbol))) {
      for (Node Parameter : Parameters(F.Id, false)) {
        All.token(Parameter, Foreign);
        All.copy(Parameter, Untyped);
      }
      All.copy(Lent, All.part(F.Id, Result), PassCode);
      All.copy(Shown, All.part(F.Id, Result), PassObject | PassSlot);
    }
  }
}

void resolveIFuncs(Facts &All) {
  DenseSet<Node> IFuncs;
  for (Function &F : All.Functions)
    if (F.Flags & Function::IFunc) {
      IFuncs.insert(F.Id);
      F.Flags &= ~(Function::Taken | Function::Tentative);
    }
  for (Fact &Each : All.Flows)
    if (cfi_fact &F = Each.Flow;
        F.cf_kind == CFI_FACT_TOKEN && IFuncs.contains(F.cf_src))
      F = {F.cf_dst, All.part(F.cf_src, Interior), 0, CFI_FACT_COPY, PassCode};
}

void addStatedFlows(Facts &All, const Rules &R) {
  StringMap<SmallVector<Node, 1>> Named;
  for (const Rules::Flow &Rule : R.Flows) {
    Named[Rule.From];
    Named[Rule.To];
  }
  for (auto [Id, Name] : All.Names)
    if (auto It = Named.find(All.text(Name));
        It != Named.end() && CFI_CLASS_OF(Id) == CFI_CLASS_CELL)
      It->second.push_back(Id);

  for (const Rules::Flow &Rule : R.Flows) {
    // Modules may be the first to fill one of the analysis's own nodes.
    if (StringRef(Rule.From).starts_with("<"))
      Named[Rule.From] = {All.named(Rule.From)};
    for (StringRef End : {Rule.From, Rule.To}) {
      if (Named[End].empty())
        fatal(Rule.Place + ": nothing is called '" + End +
              "'; the source has changed under this rule");
      sort(Named[End]);
    }
    All.Here = {All.intern(Rule.Place), 0};
    for (Node To : Named[Rule.To])
      for (Node From : Named[Rule.From])
        All.copy(To, From);
  }
}

void checkInterpositions(const Facts &All, const Rules &R, bool Module,
                         function_ref<bool(StringRef)> IsDefined) {
  auto Find = [&](Node Id) {
    auto It =
        find_if(All.Functions, [&](const Function &F) { return F.Id == Id; });
    return It == All.Functions.end() ? Function{} : *It;
  };
  for (const Rules::Interposition &Rule : R.Interpositions) {
    StringRef Old =
        All.text(Find(nodeId("replaced by " + Rule.Replacement)).Signature);
    StringRef New =
        All.text(Find(nodeId("replacing " + Rule.Replacement)).Signature);
    bool InAssembly = New.empty() && IsDefined(Rule.Replacement);
    // With neither, the configuration leaves out what the rule is for.
    if (InAssembly ? !Old.empty() : Old == New)
      continue;
    // A module may take its replacement from the kernel, whose link checks it.
    if (Module && New.empty())
      continue;
    if (Old.empty())
      fatal(Rule.Place + ": " + Rule.File + " no longer defines " +
            Rule.Function + "; update " + Rule.Replacement);
    fatal(Rule.Place + ": " + Rule.Function + " has type '" + Old + "', but " +
          Rule.Replacement +
          (New.empty() ? " is not linked" : " has '" + New + "'"));
  }
}

} // namespace cfi
