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

void addOutsideWorld(Facts &All, function_ref<bool(StringRef)> IsExported) {
  All.Here = {All.intern("<outside the program>"), 0};
  Node Foreign = All.named("<foreign code>", CFI_CLASS_CODE);
  // Where Memory::viewer looks for the fields of a struct made outside.
  Node Supplied = All.part(Foreign, Interior);
  All.token(Supplied, Foreign);
  All.token(All.named("<looked up>"), Foreign);

  // Whatever goes out may come back as any result, argument or stored word.
  Node Outside = All.named("<outside>");
  All.token(Outside, untypedMemory(All));
  All.load(Outside, Outside, Pointee);
  All.store(Outside, Pointee, Outside);
  All.load(Outside, Outside, Result);
  All.store(Outside, Exported, Supplied);
  for (uint32_t Key = Argument; Key < Argument + MaxArguments; ++Key)
    All.store(Outside, Key, Outside);

  // It may put its own functions in the function pointers that it is handed.
  Node Handed = All.named("<handed out>");
  All.load(Handed, Handed, Interior, PassSlot);
  All.store(Handed, Pointee, Supplied);

  auto Parameters = [&](const Function &F) {
    SmallVector<Node> Found;
    for (uint32_t Key = Argument; Key < Argument + MaxArguments; ++Key)
      Found.push_back(cfi_flow_part(F.Id, Key));
    Found.push_back(cfi_flow_part(F.Id, Varargs));
    erase_if(Found, [&](Node Id) { return !All.Names.count(Id); });
    return Found;
  };
  for (Function &F : All.Functions) {
    if (F.Signature || F.Flags & Function::Local)
      continue;
    if (!(F.Flags & Function::Defined)) {
      for (Node Parameter : Parameters(F)) {
        All.copy(Outside, Parameter);
        All.copy(Handed, Parameter, PassObject | PassSlot);
      }
      // One that is called only through pointers has no parameters yet.
      if (F.Flags & Function::Taken)
        for (uint32_t Key = Argument; Key < Argument + 6; ++Key)
          All.copy(Outside, All.part(F.Id, Key));
      for (uint32_t Key : {uint32_t(Result), Result + 1})
        All.copy(All.part(F.Id, Key), Outside);
      if (F.Flags & Function::GivesPointer)
        All.token(All.part(F.Id, Result), Foreign);
    } else if (IsExported(All.text(F.Symbol))) {
      All.token(Outside, F.Id);
      for (Node Parameter : Parameters(F))
        All.token(Parameter, Foreign);
      if (All.Names.count(nodeId("<exported>"))) {
        F.Flags |= Function::Taken;
        All.token(nodeId("<exported>"), F.Id);
      }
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
  for (auto &[F, At] : All.Flows)
    if (F.cf_kind == CFI_FACT_TOKEN && IFuncs.contains(F.cf_src))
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
  for (const Site &S : All.Sites)
    if (auto It = Named.find(("calls(" + All.text(S.Function) + ")").str());
        It != Named.end())
      It->second.push_back(S.Callee);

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

void checkInterpositions(const Facts &All, const Rules &R) {
  auto Signature = [&](const Twine &Role) {
    auto It = find_if(All.Functions, [Id = nodeId(Role)](const Function &F) {
      return F.Id == Id;
    });
    return It == All.Functions.end() ? "" : All.text(It->Signature);
  };
  for (const Rules::Interposition &Rule : R.Interpositions) {
    StringRef Old = Signature("replaced by " + Rule.Replacement);
    StringRef New = Signature("replacing " + Rule.Replacement);
    // With neither, the configuration leaves out what the rule is for.
    if (Old == New)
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
