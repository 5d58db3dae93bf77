//===- Modules.cpp - A kernel's sets once its modules are loaded ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Does what cfi_policy.c does at a load: solves the facts that the modules
// carry on top of the kernel's graph, and gives each set the targets that its
// tokens name. Only the targets' C types, which no loader needs, come from the
// debug files.

#include "report/Figures.h"
#include "solve/Solution.h"
#include "solve/Trace.h"
#include "support/Diagnostics.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace llvm;
using namespace cfi::verify;

namespace cfi::report {
namespace {

struct Target {
  Node Id;
  uint64_t Address;
  std::string Name;
  /// Defined in another binary.
  bool Imported;
  uint32_t Type;
};

/// What is kept of each binary, since all their audits would fill gigabytes.
struct Summary {
  std::vector<SetUse> Sets;
  std::vector<Target> Targets;
  std::vector<Fact> Flows;
  ReturnSites Returns;
  std::vector<cfi_lead> Leads;
  bool Verified = false, Typed = false;
};

/// Every binary's targets, with one entry for each address that they will have.
class Functions {
public:
  explicit Functions(ArrayRef<Summary> Binaries);
  /// Makes the functions among \p Tokens the members of \p Set.
  void fill(SetUse &Set, ArrayRef<Node> Tokens) const;
  uint32_t ofType(uint32_t Type) const { return OfType.lookup(Type); }

private:
  DenseMap<Node, SmallVector<const Target *, 1>> ById;
  DenseMap<uint64_t, uint32_t> OfType;
};

} // namespace

/// A copy of the kernel's graph, in which the solver cannot go out of bounds.
static Graph readGraph(const Binary &B, const cfi_graph &Raw) {
  Graph G;
  G.Ids = B.readArray(Raw.cg_ids, Raw.cg_nodes);
  size_t Nodes = G.Ids.size();
  if (!Nodes)
    return G;
  G.Held = B.readArray(Raw.cg_held, Nodes);
  size_t Last = *max_element(G.Held);
  size_t Count = B.readArray(Raw.cg_tokens, Last + 1).back();
  G.Tokens = B.readArray(Raw.cg_tokens, Last + 1 + Count);
  G.EdgeStart = B.readArray(Raw.cg_edge_start, Nodes + 1);
  G.Edges = B.readArray(Raw.cg_edges, G.EdgeStart.back());
  auto BadSet = [&](size_t At) {
    return At + G.Tokens[At] >= G.Tokens.size() ||
           any_of(ArrayRef(G.Tokens).slice(At + 1, G.Tokens[At]),
                  [&](uint32_t N) { return N >= Nodes; });
  };
  if (!is_sorted(G.Ids) || !is_sorted(G.EdgeStart) ||
      any_of(DenseSet<size_t>(G.Held.begin(), G.Held.end()), BadSet) ||
      any_of(G.Edges, [&](cfi_edge E) { return E.ce_other >= Nodes; }))
    B.refuse("damaged policy: its flow graph is inconsistent");
  return G;
}

static Summary summarize(Audit &A) {
  const Binary &B = A.B;
  const cfi_image &Header = A.Policy.Header;
  Summary S;
  S.Sets = setsOf(A);
  S.Returns.add(A);
  if (A.Policy.Returns)
    S.Leads = A.Policy.Returns->Leads;
  S.Verified = A.Problems.empty();
  // The kernel's count only while it has admitted foreign code.
  if (Header.ci_kind == CFI_IMAGE_MODULE)
    for (const cfi_fact &F : B.readArray(Header.ci_facts, Header.ci_nfacts))
      S.Flows.push_back({F, {}});

  Facts Trace;
  S.Typed = findFacts(Trace, B.path());
  DenseMap<Node, uint32_t> Types;
  for (const Function &F : Trace.Functions)
    Types[F.Id] = F.Type;
  for (auto [Id, Address] : A.Policy.Targets)
    if (Address && CFI_CLASS_OF(Id) == CFI_CLASS_CODE)
      S.Targets.push_back({Id, Address, B.place(Address),
                           B.importAt(Address) != nullptr, Types.lookup(Id)});
  return S;
}

Functions::Functions(ArrayRef<Summary> Binaries) {
  for (const Summary &S : Binaries) {
    std::map<uint64_t, const Target *> ByAddress;
    for (const Target &T : S.Targets) {
      if (T.Imported)
        continue;
      auto [It, New] = ByAddress.try_emplace(T.Address, &T);
      ById[T.Id].push_back(It->second);
      OfType[T.Type] += New;
    }
  }
  for (const Summary &S : Binaries)
    for (const Target &T : S.Targets)
      if (auto &Known = ById[T.Id]; Known.empty()) {
        Known.push_back(&T);
        ++OfType[T.Type];
      }
}

void Functions::fill(SetUse &Set, ArrayRef<Node> Tokens) const {
  DenseSet<const Target *> Seen;
  Set.Members.clear();
  Set.Targets.clear();
  for (Node Token : Tokens)
    if (CFI_CLASS_OF(Token) == CFI_CLASS_CODE)
      for (const Target *T : ById.lookup(Token))
        if (Seen.insert(T).second) {
          Set.Members.push_back(reinterpret_cast<uintptr_t>(T));
          Set.Targets.push_back(T->Name);
        }
  sort(Set.Targets);
}

/// One set for each node and type, with the sites of all the binaries.
static Tally tally(ArrayRef<Summary> Binaries, const Solution &Solved,
                   const Functions &All) {
  std::map<std::pair<Node, uint32_t>, size_t> Positions;
  std::vector<SetUse> Sets;
  for (const Summary &S : Binaries)
    for (const SetUse &Use : S.Sets) {
      auto [It, New] = Positions.try_emplace({Use.Node, Use.Type}, Sets.size());
      if (New)
        All.fill(Sets.emplace_back(Use), Solved.tokens(Use.Node));
      else
        append_range(Sets[It->second].Sites, Use.Sites);
      // A binary's own count stands in for the types that no debug file gave.
      SetUse &Set = Sets[It->second];
      Set.SignatureTargets =
          Use.Type ? std::max({Set.SignatureTargets, Use.SignatureTargets,
                               All.ofType(Use.Type)})
                   : Set.Targets.size();
    }
  return Tally(std::move(Sets));
}

/// Pairs labels as cfi_pairs.c does at a load.
static ReturnTally tallyReturns(ArrayRef<Summary> Binaries,
                                const Solution &Solved) {
  ReturnSites All;
  std::vector<cfi_lead> Leads;
  std::vector<Node> Sets;
  std::set<Node> Targets;
  for (const Summary &S : Binaries) {
    All.add(S.Returns);
    append_range(Leads, S.Leads);
    for (const SetUse &Use : S.Sets)
      Sets.push_back(Use.Node);
    for (const Target &T : S.Targets)
      Targets.insert(T.Id);
  }
  sort(Leads, [](cfi_lead X, cfi_lead Y) { return X.cl_from < Y.cl_from; });
  cfi_return_sources From{Solved.flow(),
                          Leads.data(),
                          Leads.size(),
                          Sets.data(),
                          Sets.size(),
                          [](void *Known, Node Id) {
                            return static_cast<std::set<Node> *>(Known)->count(
                                       Id) != 0;
                          },
                          &Targets};
  cfi_pair *Table = cfi_pairs_solve(&From);
  Relation Allowed;
  for (cfi_pair P : ArrayRef(Table, cfi_pairs_slots(Table)))
    if (P.cp_check)
      Allowed.add(-P.cp_check, P.cp_site);
  cfi_flow_free(Table - 1);
  Allowed.seal();
  return ReturnTally(All, Allowed);
}

/// The names that a binary gives to module_register().
static std::set<std::string> declaredModules(const Binary &B) {
  struct Metadata {
    int32_t Version, Type;
    uint64_t Data;
  };
  constexpr int32_t ModuleType = 2;
  std::set<std::string> Names;
  const Section *Set = B.sectionNamed("set_modmetadata_set");
  for (uint64_t At = 0; Set && At < Set->Bytes.size(); At += sizeof(uint64_t))
    if (auto Entry = B.read<uint64_t>(Set->Start + At))
      if (auto M = B.read<Metadata>(*Entry); M && M->Type == ModuleType)
        if (auto Name = B.string(B.read<uint64_t>(M->Data).value_or(0)))
          Names.insert(*Name);
  return Names;
}

/// Returns the distinct files that the kernel would load.
static std::vector<StringRef> admit(const Audit &Kernel,
                                    ArrayRef<std::string> Paths,
                                    std::vector<std::string> &BuiltIn) {
  if (Kernel.Policy.Kind != CFI_IMAGE_KERNEL)
    Kernel.B.refuse("is a " + Kernel.Policy.kindName() +
                    ", and only a kernel takes modules; name the kernel first");
  std::set<std::string> Present = declaredModules(Kernel.B);
  std::vector<StringRef> Distinct;
  DenseSet<sys::fs::UniqueID> Seen;
  for (const std::string &Path : Paths) {
    Binary B(Path);
    Image Policy(B);
    if (Policy.Kind != CFI_IMAGE_MODULE)
      B.refuse("is a " + Policy.kindName() + ", not a module");
    if (Policy.Header.ci_kernel != Kernel.Policy.Header.ci_kernel)
      B.refuse("was built for another kernel than " + Kernel.B.path() +
               "; rebuild it, or leave it out");
    // FreeBSD installs some modules under two names.
    sys::fs::UniqueID File;
    check(errorCodeToError(sys::fs::getUniqueID(Path, File)), Path);
    if (!Seen.insert(File).second)
      continue;
    if (any_of(declaredModules(B),
               [&](auto &Name) { return Present.count(Name); }))
      BuiltIn.push_back(printable(Path));
    else
      Distinct.push_back(Path);
  }
  return Distinct;
}

WithModules addModules(Audit &Kernel, ArrayRef<std::string> Paths) {
  std::vector<std::string> Unverified, Untyped, BuiltIn;
  std::vector<StringRef> Files = admit(Kernel, Paths, BuiltIn);
  Files.insert(Files.begin(), Kernel.B.path());
  Graph Base = readGraph(Kernel.B, Kernel.Policy.Header.ci_graph);

  std::vector<Summary> Binaries(Files.size());
  parallelFor(0, Files.size(), [&](size_t N) {
    if (N == 0) {
      Binaries[N] = summarize(Kernel);
      return;
    }
    Audit Module(Files[N]);
    Binaries[N] = summarize(Module);
    std::string Name = printable(sys::path::filename(Files[N]));
    for (SetUse &Use : Binaries[N].Sets)
      for (Site &S : Use.Sites)
        S.Module = Name;
  });

  std::vector<Fact> Flows;
  for (auto [S, Path] : zip(Binaries, Files)) {
    append_range(Flows, std::exchange(S.Flows, {}));
    if (!S.Verified)
      Unverified.push_back(printable(Path));
    if (!S.Typed)
      Untyped.push_back(printable(Path));
  }
  Solution Solved(Flows, Base.view());
  Functions All(Binaries);
  return {Files.size() - 1,
          tally(Binaries.front(), Solved, All),
          tally(Binaries, Solved, All),
          Unverified,
          Untyped,
          BuiltIn,
          Kernel.Policy.Returns ? std::optional(tallyReturns(Binaries, Solved))
                                : std::nullopt};
}

} // namespace cfi::report
