//===- scale.cpp - How the link's own work grows with the facts -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Multiplies a binary's facts the way a kernel grows, by more code on the same
// interfaces. A node that C files in several directories mention is one such
// interface, and all copies share it. Every other node is renamed in each copy.
// So the shared sets grow with the factor, as do the sites that call them.

#include "facts/Rules.h"
#include "link/Doors.h"
#include "link/Linked.h"
#include "link/Policy.h"
#include "solve/Boundary.h"
#include "solve/Solution.h"
#include "solve/Trace.h"
#include "solve/Widening.h"
#include "support/Diagnostics.h"
#include "support/Host.h"
#include "support/Options.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <ctime>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;
using namespace cfi;

namespace {

class Copier {
public:
  explicit Copier(StringRef Path);
  /// Assembles an object with the facts of all copies, and a stub per target.
  void write(unsigned Factor, const ScratchFile &Object);

private:
  Node rename(Node Id, unsigned Copy) const;

  Facts All;
  DenseSet<Node> Shared;
  /// The token and key of each part that a load or a store reaches.
  DenseMap<Node, std::pair<Node, uint32_t>> Parts;
};

} // namespace

Copier::Copier(StringRef Path) : All(readFacts(Path.str())) {
  Solution Solved(All);
  DenseMap<Node, StringRef> Homes;
  for (const Fact &Each : All.Flows) {
    const cfi_fact &F = Each.Flow;
    if (F.cf_key)
      for (Node Token :
           Solved.tokens(F.cf_kind == CFI_FACT_LOAD ? F.cf_src : F.cf_dst))
        if (Node Part = cfi_flow_part(Token, F.cf_key); All.Names.count(Part))
          Parts[Part] = {Token, F.cf_key};
    if (StringRef File = All.text(Each.At.File); File.ends_with(".c"))
      for (Node Id : {F.cf_dst, F.cf_src})
        if (StringRef Home = sys::path::parent_path(File);
            Homes.try_emplace(Id, Home).first->second != Home)
          Shared.insert(Id);
  }
}

Node Copier::rename(Node Id, unsigned Copy) const {
  if (auto It = Parts.find(Id); It != Parts.end())
    return cfi_flow_part(rename(It->second.first, Copy), It->second.second);
  if (Copy == 0 || Shared.contains(Id))
    return Id;
  return nodeId(Twine(Id) + "." + Twine(Copy), cfi_class(CFI_CLASS_OF(Id)));
}

void Copier::write(unsigned Factor, const ScratchFile &Object) {
  std::string Section, Text;
  raw_string_ostream OS(Text);
  StringSet<> Defined;
  for (unsigned Copy = 0; Copy < Factor; ++Copy) {
    Facts Unit;
    auto Rename = [&](Node &Id, String *Symbol = nullptr) {
      Node New = rename(Id, Copy);
      std::string Suffix = New == Id ? "" : "." + std::to_string(Copy);
      Unit.name(New, All.nameOf(Id) + Suffix);
      if (Symbol)
        *Symbol = Unit.intern(All.text(*Symbol).str() + Suffix);
      Id = New;
    };
    auto Keep = [&](String &S) { S = Unit.intern(All.text(S)); };
    for (Fact &F : Unit.Flows = All.Flows) {
      Rename(F.Flow.cf_dst);
      Rename(F.Flow.cf_src);
      Keep(F.At.File);
    }
    for (Site &S : Unit.Sites = All.Sites) {
      Rename(S.Callee, &S.Thunk);
      Keep(S.Function);
      Keep(S.At.File);
    }
    for (Function &F : Unit.Functions = All.Functions) {
      Rename(F.Id, &F.Symbol);
      Keep(F.Signature);
      bool Local = F.Flags & Function::Local;
      std::string Symbol = Local ? indexAlias(F.Id) : Unit.text(F.Symbol).str();
      if (F.Flags & Function::Taken && Defined.insert(Symbol).second)
        OS << formatv(Local ? ".long {1}\n\"{0}\": .long 0\nret\n"
                            : ".long {1}, 0\n\"{0}\": ret\n",
                      Symbol, CFI_PREFIX_NOP);
    }
    Section += Unit.serialize();
  }
  ScratchFile Data("facts"), Source("s");
  Data.write(Section);
  OS << formatv(".section {0}\n.incbin \"{1}\"\n", FactsSection, Data.path());
  Source.write(Text);
  if (run({llvmProgram("clang"), "--target=x86_64-elf", "-c", Source.path(),
           "-o", Object.path()}))
    fatal("cannot assemble the copies");
}

/// Takes the steps of a kernel's link that are not lld's or the assembler's.
static void measure(unsigned Factor, const ScratchFile &Object) {
  std::string Times;
  auto Lap = [&, Last = std::clock()]() mutable {
    std::clock_t Now = std::clock();
    Times += formatv("{0,8:F2}",
                     double(Now - std::exchange(Last, Now)) / CLOCKS_PER_SEC);
  };
  Linked Draft(Object.path(), Object.path());
  Facts All;
  All.merge(Draft.section(FactsSection), Object.path());
  mergeFunctions(All);
  Lap();
  Solution Solved(All);
  Lap();
  Policy P(All, Draft, &Solved);
  Lap();
  Options O;
  O.Kind = CFI_IMAGE_KERNEL;
  ScratchFile Arrays("bin");
  Rules R;
  emitPolicy(P, nullptr, All, &Solved, O, R, Doors(R), Arrays);
  Lap();
  findWidenings(All, Solved);
  Lap();

  size_t Widest = 0;
  for (const Policy::Table &T : P.Tables)
    Widest = std::max(Widest, T.Members.size());
  uint64_t GraphBytes = 0;
  check(errorCodeToError(sys::fs::file_size(Arrays.path(), GraphBytes)),
        Arrays.path());
  rusage Used{};
  getrusage(RUSAGE_SELF, &Used);
  outs() << formatv("{0,3}{1,11:N}{2,8:N}{3,7:N}{4}{5,8:F2}{6,7:N}\n", Factor,
                    All.Flows.size(), Widest, GraphBytes >> 20, Times,
                    double(std::clock()) / CLOCKS_PER_SEC,
                    Used.ru_maxrss >> 10);
}

/// Gives the work a peak of memory and a clock of its own.
static bool inChild(function_ref<void()> Work) {
  outs().flush();
  pid_t Child = fork();
  if (Child == 0) {
    Work();
    outs().flush();
    _exit(0);
  }
  int Status = 0;
  return Child > 0 && waitpid(Child, &Status, 0) == Child && Status == 0;
}

int main(int argc, char **argv) {
  std::vector<unsigned> Factors;
  for (int I = 2; I < argc; ++I)
    if (StringRef(argv[I]).getAsInteger(10, Factors.emplace_back()) ||
        !Factors.back())
      fatal(Twine(argv[I]) + ": is not a positive number");
  if (argc < 2)
    fatal("usage: cfi-scale BINARY [FACTOR...]");
  if (Factors.empty())
    Factors = {1, 2, 5, 10};

  outs() << formatv("{0,29}{1,48}{2,7}\n", "graph", "processor seconds", "peak")
         << "  x      facts  widest    MiB   merge   solve  tables    emit    "
            "list   total    MiB\n";
  for (unsigned Factor : Factors) {
    ScratchFile Object("o");
    if (!inChild([&] { Copier(argv[1]).write(Factor, Object); }) ||
        !inChild([&] { measure(Factor, Object); }))
      return 1;
  }
  return 0;
}
