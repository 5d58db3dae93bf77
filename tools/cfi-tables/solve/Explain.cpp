//===- Explain.cpp - cfi-tables explain and cfi-tables facts --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A linked binary keeps its facts. Solving them again gives the graph in which
// an explanation is the shortest path from a function to a site.

#include "driver/Commands.h"
#include "link/Linked.h"
#include "solve/Solution.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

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

/// Reads the facts in an object, a binary, or the binary's debug file.
static void readFacts(Facts &All, StringRef Path) {
  Linked File(Path, Path);
  for (StringRef Name : {TraceSection, FactsSection})
    if (StringRef Section = File.section(Name); !Section.empty())
      return All.merge(Section, Path);

  StringRef Link = File.section(".gnu_debuglink").split('\0').first;
  SmallString<128> Beside(Path);
  check(errorCodeToError(sys::fs::make_absolute(Beside)), Path);
  sys::path::remove_filename(Beside);
  sys::path::append(Beside, Link);
  if (!Link.empty() && Link != sys::path::filename(Path))
    for (const std::string &Debug :
         {Beside.str().str(), ("/usr/lib/debug" + Beside).str()})
      if (sys::fs::is_regular_file(Debug))
        return All.merge(Linked(Debug, Debug).section(TraceSection), Debug);
  fatal(Path + ": has no flow facts; give an unstripped file that cfi-tables "
               "built, or its debug file");
}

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
  if (Args.size() != 2 && Args.size() != 3)
    fatal("usage: cfi-tables explain BINARY SITE [TARGET]");
  Facts All;
  readFacts(All, Args[0]);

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
  Facts All;
  for (const std::string &Path : Args)
    readFacts(All, Path);
  All.print(outs());
  return 0;
}

} // namespace cfi
