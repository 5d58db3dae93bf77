//===- Link.cpp - cfi-tables ld -------------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// lld runs twice. The draft shows which objects and archive members take part,
// with their facts side by side. The second run adds the policy, or with
// --unguarded no more than the name of the kernel.

#include "driver/Commands.h"
#include "driver/Inputs.h"
#include "facts/Renames.h"
#include "facts/Rules.h"
#include "isolate/Isolate.h"
#include "link/Doors.h"
#include "link/Linked.h"
#include "link/Movable.h"
#include "link/Policy.h"
#include "link/Returns.h"
#include "link/Vendor.h"
#include "rewrite/ReturnForms.h"
#include "solve/Assumptions.h"
#include "solve/Boundary.h"
#include "solve/Solution.h"
#include "support/Diagnostics.h"
#include "support/Host.h"
#include "verify/Audit.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace cfi {
namespace {

/// lld's command line, taken apart.
struct Invocation {
  explicit Invocation(ArrayRef<std::string> Args);
  int link(StringRef To, ArrayRef<std::string> More, StringRef Log = "") const;

  std::vector<std::string> Command{llvmProgram("ld.lld")}, Files;
  std::string Output = "a.out";
  /// Put off until the indexes are written, which needs the symbols.
  std::string Strip;
  bool Relocatable = false;
};

} // namespace

Invocation::Invocation(ArrayRef<std::string> Args) {
  for (size_t I = 0; I < Args.size(); ++I) {
    StringRef Arg = Args[I];
    if ((Arg == "-o" || Arg == "--output") && I + 1 < Args.size()) {
      Output = Args[++I];
    } else if (Arg.consume_front("--output=") ||
               (Arg.size() > 2 && !Arg.starts_with("-omagic") &&
                !Arg.starts_with("-orphan") && Arg.consume_front("-o"))) {
      Output = Arg;
    } else if (Arg == "-s" || Arg == "--strip-all") {
      Strip = "--strip-all";
    } else if (Arg == "-S" || Arg == "--strip-debug") {
      Strip = Strip.empty() ? "--strip-debug" : Strip;
    } else {
      // A second copy of an object's statics would have no index of its own.
      if (Arg.ends_with(".o") && is_contained(Files, Arg))
        continue;
      Relocatable |= Arg == "-r" || Arg == "--relocatable";
      if (!Arg.starts_with("-") && sys::fs::is_regular_file(Arg))
        Files.push_back(Args[I]);
      Command.push_back(Args[I]);
    }
  }
}

int Invocation::link(StringRef To, ArrayRef<std::string> More,
                     StringRef Log) const {
  std::vector<std::string> Full = Command;
  append_range(Full, More);
  Full.insert(Full.end(), {"-o", To.str()});
  return run(Full, Log);
}

/// Checks the objects, and returns those with code that we did not compile.
static std::vector<std::string> checkObjects(const Invocation &Linker,
                                             const Options &O, Doors &D) {
  std::vector<std::string> Foreign;
  for (const std::string &Path : Linker.Files) {
    refuseBitcode(Path);
    file_magic Magic;
    if (identify_magic(Path, Magic))
      continue;
    if (Magic == file_magic::archive && O.Kind != CFI_IMAGE_PROGRAM &&
        O.ChecksCalls)
      refuseForeignMembers(Path);
    if (Magic != file_magic::elf_relocatable)
      continue;
    Linked Object(Path, Path);
    StringRef Section = Object.section(FactsSection);
    Facts::validate(Section, Path);
    // Only a module's loader would care where the code came from.
    if (!O.ChecksCalls && (O.Kind == CFI_IMAGE_KERNEL || O.KernelId.empty()))
      continue;
    if (O.Kind == CFI_IMAGE_KERNEL)
      D.addKernelUnit(Object, Path);
    if (O.Kind == CFI_IMAGE_PROGRAM || !isForeign(Object.object()))
      continue;
    std::string Problem = Path + ": was not compiled by 'cfi-tables cc'";
    if (O.Kind == CFI_IMAGE_KERNEL)
      fatal(Problem + ", so its calls cannot be guarded");
    errs() << "cfi-tables: warning: " << Problem << "; the kernel will refuse "
           << Linker.Output << " unless security.cfi.admit names it\n";
    Foreign.push_back(Path);
  }
  return Foreign;
}

static void writeIndexes(const Policy &P, const std::string &Path) {
  Linked Result(Path, Path);
  auto File = check(WriteThroughMemoryBuffer::getFile(Path), Path);
  for (const Policy::Target &T : P.Targets)
    if (const Linked::Symbol *S = Result.symbol(T.Symbol); S && T.Index)
      support::endian::write32le(File->getBufferStart() + S->FileOffset +
                                     T.Bias + CFI_INDEX_OFFSET,
                                 *T.Index);
}

/// Swaps the units' facts for the merged ones, which explain reads, if any.
static int tidy(const Facts *All, const Invocation &Linker,
                const std::string &Path) {
  ScratchFile Trace("facts");
  std::vector<std::string> Command{llvmProgram("llvm-objcopy"),
                                   Path,
                                   "-R",
                                   FactsSection,
                                   "-R",
                                   LeadsSection};
  if (!Linker.Strip.empty()) {
    Command.push_back(Linker.Strip);
  } else if (All) {
    Trace.write(All->serialize());
    Command.insert(Command.end(),
                   {"--add-section", TraceSection + ("=" + Trace.path())});
  }
  if (!Linker.Relocatable && !is_contained(Linker.Command, "--emit-relocs"))
    Command.insert(Command.end(),
                   {"--wildcard", "-N", IndexPrefix + std::string("*"), "-N",
                    SharedPrefix + std::string("*")});
  return run(Command);
}

/// What fails is kept under another name, so that it can be looked at and yet
/// make cannot take it for done.
static void requireVerified(const ScratchFile &Result, StringRef Output,
                            const Options &O) {
  std::string Rejected = (Output + ".rejected").str();
  verify::Audit A(Result.path(), /*MayLackGuards=*/!O.ChecksCalls);
  if (!A.Problems.empty())
    Result.renameTo(Rejected);
  A.require(Rejected);
}

static int assemble(StringRef Text, const ScratchFile &Object) {
  ScratchFile Source("s");
  Source.write(Text);
  return run({llvmProgram("clang"), "--target=x86_64-elf", "-c", Source.path(),
              "-o", Object.path()});
}

static int linkUnguarded(const Invocation &Linker, const Options &O,
                         bool Mixed) {
  ScratchFile Identity("o"), Result("tmp", Linker.Output);
  std::vector<std::string> Finishing;
  if (!O.KernelId.empty()) {
    if (int Status = assemble(emitIdentity(O, Mixed), Identity))
      return Status;
    Finishing.push_back(Identity.path());
  }
  if (int Status = Linker.link(Result.path(), Finishing))
    return Status;
  if (int Status = tidy(nullptr, Linker, Result.path()))
    return Status;
  if (O.loadsAnywhere())
    layOutModule(Result.path(), O.Pinned);
  if (O.Movable)
    requireVerified(Result, Linker.Output, O);
  Result.renameTo(Linker.Output);
  return 0;
}

int ldCommand(Arguments Args) {
  Options O = commandOptions(Args);
  Invocation Linker(O.Others);
  bool Module = O.Kind == CFI_IMAGE_MODULE;
  // A partial link only concatenates facts, for the link that follows.
  if (O.Plain || Linker.Files.empty() || is_contained(O.Others, "--version") ||
      Linker.Relocatable != Module)
    become("ld.lld", O.Others);
  if (!O.ChecksCalls && O.loadsAnywhere() && O.KernelId.empty())
    fatal("with --unguarded, --movable and --pinned need --kernel-id");
  // A group would leave .text with a second table of relocations.
  if (O.loadsAnywhere())
    Linker.Command.emplace_back("--force-group-allocation");
  Rules R = Rules::read(O.RuleFiles);
  if (Module && !O.Contracts.empty())
    isolate::requireContracts(Linker.Files, Linker.Output);
  Doors D(R);
  std::vector<std::string> Foreign = checkObjects(Linker, O, D);
  ScratchFile Vendor("o");
  if (!Foreign.empty()) {
    if (int Status = bundleVendorObjects(Foreign, Vendor.path()))
      return Status;
    erase_if(Linker.Command, [&](const std::string &Arg) {
      return is_contained(Foreign, Arg);
    });
    Linker.Command.push_back(Vendor.path());
    D.Mixed = true;
  }

  ScratchFile DraftFile("draft"), Log("log");
  std::vector<std::string> Drafting{"--strip-debug", "--no-fatal-warnings",
                                    "--unresolved-symbols=ignore-all"};
  if (O.Kind == CFI_IMAGE_KERNEL)
    Drafting.insert(Drafting.end(),
                    {"--defsym=cfi_image=0", "--defsym=cfi_pool=0",
                     "--defsym=cfi_returns=0"});
  if (int Status = Linker.link(DraftFile.path(), Drafting, Log.path())) {
    errs() << check(MemoryBuffer::getFile(Log.path()), Log.path())->getBuffer();
    return Status;
  }
  Linked Draft(DraftFile.path(), Linker.Output);
  Facts All;
  All.merge(Draft.section(FactsSection), Linker.Output);
  if (O.Kind != CFI_IMAGE_PROGRAM)
    checkInterpositions(All, R, Module, [&](StringRef Name) {
      const Linked::Symbol *S = Draft.symbol(Name);
      return S && S->Defined;
    });
  if (!O.ChecksCalls)
    return linkUnguarded(Linker, O, D.Mixed);
  addWrappers(Linker.Command, All);
  mergeFunctions(All);
  if (Module)
    D.addModule(Draft, All);

  std::vector<std::string> Finishing;
  if (O.Kind == CFI_IMAGE_PROGRAM) {
    addOutsideWorld(All, [&](StringRef Name) {
      const Linked::Symbol *S = Draft.symbol(Name);
      return S && S->Exported;
    });
    // The runtime comes after the C library, whose members it may need.
    Finishing = {libraryFile("libcfi-runtime.a"), "-zrelro", "-znow"};
  } else {
    resolveIFuncs(All);
  }
  std::optional<Solution> Solved;
  if (!Module) {
    addStatedFlows(All, R);
    Solved.emplace(All);
  }
  const Solution *Flows = Solved ? &*Solved : nullptr;
  Policy P(All, Draft, Flows);
  std::optional<Returns> Back;
  if (Draft.symbol(ReturnMiss))
    Back.emplace(All, Draft, P, Flows, O, R, [&](StringRef Arguments) {
      ScratchFile More("args"), Unused("draft");
      More.write(Arguments);
      Drafting.push_back("@" + More.path());
      Linker.link(Unused.path(), Drafting, Log.path());
      return check(MemoryBuffer::getFile(Log.path()), Log.path())
          ->getBuffer()
          .str();
    });

  ScratchFile Arrays("bin"), Object("o");
  if (int Status = assemble(
          emitPolicy(P, Back ? &*Back : nullptr, All, Flows, O, R, D, Arrays),
          Object))
    return Status;
  Finishing.push_back(Object.path());

  // As configure scripts do, to see whether a link works.
  if (bool Device; !sys::fs::is_other(Linker.Output, Device) && Device)
    return Linker.link(Linker.Output, Finishing);
  ScratchFile Result("tmp", Linker.Output);
  if (int Status = Linker.link(Result.path(), Finishing))
    return Status;
  writeIndexes(P, Result.path());
  if (Back)
    Back->finish(Result.path());
  if (int Status = tidy(&All, Linker, Result.path()))
    return Status;
  if (O.loadsAnywhere())
    layOutModule(Result.path(), O.Pinned);
  if (O.Kind != CFI_IMAGE_PROGRAM)
    requireVerified(Result, Linker.Output, O);
  Result.renameTo(Linker.Output);
  if (O.Kind == CFI_IMAGE_KERNEL)
    listAssumptions(All, *Flows, Linker.Output);
  return 0;
}

} // namespace cfi
