//===- Explain.cpp - cfi-tables explain and cfi-tables facts --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A linked binary keeps its facts. Solving them again gives the graph in which
// an explanation is the shortest path from a function to a site.

#include "driver/Commands.h"
#include "solve/Solution.h"
#include "solve/Trace.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/MapVector.h"

#include <set>

using namespace llvm;

namespace cfi {
namespace {

class Explainer {
public:
  explicit Explainer(const Facts &All);
  void list(const Site &S) const;
  /// Returns whether the site may call the function.
  bool trace(const Site &S, const Function &Target) const;

private:
  const Facts &All;
  Solution Solved;
  std::vector<Fact> Edges;
  DenseMap<Node, SmallVector<const Fact *, 2>> Leaving;
};

/// At most this many ends of a flow are listed.
constexpr size_t EndsShown = 10;

} // namespace

static bool isTarget(const Function &F) {
  return F.Flags & (Function::Taken | Function::Tentative);
}

Explainer::Explainer(const Facts &All)
    : All(All), Solved(All), Edges(Solved.edges()) {
  for (const Fact &F : Edges)
    if (F.Flow.cf_kind == CFI_FACT_COPY && F.Flow.cf_pass & PassCode)
      Leaving[F.Flow.cf_src].push_back(&F);
}

void Explainer::list(const Site &S) const {
  std::vector<Node> Tokens = Solved.tokens(S.Callee);
  std::multiset<StringRef> Names;
  for (const Function &F : All.Functions)
    if (isTarget(F) && binary_search(Tokens, F.Id))
      Names.insert(All.text(F.Symbol));
  for (StringRef Name : Names)
    outs() << "  " << Name << "\n";
  if (Names.empty())
    outs() << "  no function of this binary\n";
}

bool Explainer::trace(const Site &S, const Function &Target) const {
  // Breadth first, from each place that takes the function's address.
  MapVector<Node, const Fact *> Reached;
  for (const Fact &F : All.Flows)
    if (F.Flow.cf_kind == CFI_FACT_TOKEN && F.Flow.cf_src == Target.Id)
      Reached.insert({F.Flow.cf_dst, &F});
  SmallVector<const Fact *> Ends;
  for (size_t I = 0; I < Reached.size(); ++I) {
    auto [Id, By] = Reached.begin()[I];
    size_t Before = Reached.size();
    if (auto It = Leaving.find(Id); It != Leaving.end())
      for (const Fact *F : It->second)
        Reached.insert({F->Flow.cf_dst, F});
    if (Reached.size() == Before)
      Ends.push_back(By);
  }

  StringRef Name = All.text(Target.Symbol);
  if (!Reached.contains(S.Callee) || !isTarget(Target)) {
    outs() << "  " << Name << " does not reach it: "
           << (Ends.empty() || !isTarget(Target) ? "its address is not taken\n"
                                                 : "its flow ends\n");
    for (const Fact *F : ArrayRef(Ends).take_front(EndsShown))
      outs() << "  " << All.describe(F->At) << ": in "
             << All.nameOf(F->Flow.cf_dst) << "\n";
    if (Ends.size() > EndsShown)
      outs() << "  and in " << Ends.size() - EndsShown << " more places\n";
    return false;
  }
  SmallVector<const Fact *> Chain{Reached[S.Callee]};
  while (Chain.back()->Flow.cf_kind != CFI_FACT_TOKEN)
    Chain.push_back(Reached[Chain.back()->Flow.cf_src]);
  for (const Fact *F : reverse(Chain))
    outs() << "  " << All.describe(F->At) << ": " << All.nameOf(F->Flow.cf_src)
           << " -> " << All.nameOf(F->Flow.cf_dst) << "\n";
  return true;
}

int explainCommand(Arguments Args) {
  const std::string *With = find(Args, "--with");
  Arguments Modules(With, Args.end());
  Args = Args.take_front(With - Args.begin());
  if ((Args.size() != 2 && Args.size() != 3) || Modules.size() == 1)
    fatal("usage: cfi-tables explain BINARY SITE [TARGET] [--with MODULE...]");
  std::vector<std::string> Files{Args[0]};
  if (!Modules.empty())
    append_range(Files, Modules.drop_front());
  Facts All = readFacts(Files);

  // A report says function+offset; an inlined site is known by its own name.
  StringRef Wanted = StringRef(Args[1]).split("+0x").first;
  SmallVector<const Site *> Sites;
  std::set<std::pair<std::string, StringRef>> Seen;
  for (const Site &S : All.Sites)
    if (std::string At = All.describe(S.At);
        (All.text(S.Function) == Wanted || All.nameOf(S.Callee) == Wanted ||
         StringRef("/" + At).ends_with(("/" + Wanted.ltrim('/')).str())) &&
        Seen.insert({At, All.text(S.Thunk)}).second)
      Sites.push_back(&S);
  if (Sites.empty())
    fatal(Args[0] + ": no indirect call at '" + Args[1] +
          "'; give a function, a file:line or a set's name");

  SmallVector<const Function *> Targets;
  for (const Function &F : All.Functions)
    if (Args.size() == 3 && !F.Signature && !(F.Flags & Function::Variable) &&
        All.text(F.Symbol) == Args[2])
      Targets.push_back(&F);
  if (Args.size() == 3 && Targets.empty())
    fatal(Args[0] + ": no function is called '" + Args[2] + "'");

  Explainer E(All);
  bool Allowed = Targets.empty();
  for (const Site *S : Sites) {
    outs() << All.describe(S->At) << ": " << All.text(S->Function)
           << " calls through " << All.nameOf(S->Callee) << "\n";
    if (Targets.empty())
      E.list(*S);
    for (const Function *Target : Targets)
      Allowed |= E.trace(*S, *Target);
  }
  return !Allowed;
}

int factsCommand(Arguments Args) {
  if (Args.empty())
    fatal("usage: cfi-tables facts FILE...");
  readFacts(Args).print(outs());
  return 0;
}

} // namespace cfi
