//===- Compile.cpp - cfi-tables cc ----------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Clang does the work. It is given our plugin for C, rewritten copies of
// assembly files, and this program as its linker.

#include "driver/Commands.h"
#include "driver/Inputs.h"
#include "facts/Facts.h"
#include "facts/Rules.h"
#include "isolate/Isolate.h"
#include "rewrite/AsmAddresses.h"
#include "rewrite/Assembly.h"
#include "rewrite/Movable.h"
#include "rewrite/Splice.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <deque>

using namespace llvm;

namespace cfi {
namespace {

struct Input {
  std::string Path, Language;
  size_t Position; ///< Among the flags: link order matters.
};

/// Clang's command line, taken apart.
struct Invocation {
  explicit Invocation(ArrayRef<std::string> Args);
  bool has(StringRef Flag) const { return is_contained(Flags, Flag); }
  std::vector<std::string> join(ArrayRef<Input> With, StringRef To) const;

  std::vector<std::string> Flags, IncludeDirs;
  std::vector<Input> Inputs;
  std::string Output;
  bool DebugInfo = false;
};

} // namespace

static bool takesValue(StringRef Flag) {
  static constexpr StringRef Flags[] = {"--include",
                                        "--param",
                                        "--sysroot",
                                        "-B",
                                        "-D",
                                        "-I",
                                        "-L",
                                        "-MF",
                                        "-MJ",
                                        "-MQ",
                                        "-MT",
                                        "-T",
                                        "-U",
                                        "-Xassembler",
                                        "-Xclang",
                                        "-Xlinker",
                                        "-Xpreprocessor",
                                        "-e",
                                        "-idirafter",
                                        "-imacros",
                                        "-include",
                                        "-iprefix",
                                        "-iquote",
                                        "-isysroot",
                                        "-isystem",
                                        "-iwithprefix",
                                        "-l",
                                        "-mllvm",
                                        "-o",
                                        "-rpath",
                                        "-target",
                                        "-u",
                                        "-x",
                                        "-z"};
  return is_contained(Flags, Flag);
}

static StringRef languageOf(StringRef Path) {
  return StringSwitch<StringRef>(sys::path::extension(Path))
      .Case(".s", "assembler")
      .Cases(".S", ".sx", "assembler-with-cpp")
      .Cases(".cc", ".cpp", ".cxx", ".C", "c++")
      .Case(".h", "c-header")
      .Cases(".ll", ".bc", "ir")
      .Default("none");
}

Invocation::Invocation(ArrayRef<std::string> Args) {
  StringRef Language = "none";
  for (size_t I = 0; I < Args.size(); ++I) {
    StringRef Arg = Args[I];
    if (!Arg.starts_with("-") || Arg == "-") {
      Inputs.push_back({Arg.str(),
                        (Language == "none" ? languageOf(Arg) : Language).str(),
                        Flags.size()});
      continue;
    }
    bool Separate = takesValue(Arg) && I + 1 < Args.size();
    StringRef Value = Separate ? StringRef(Args[++I]) : Arg.drop_front(2);
    if (Arg.starts_with("-x")) {
      Language = Value;
    } else if (Arg.starts_with("-o") && !Value.empty()) {
      Output = Value;
    } else if (!Arg.starts_with("-flto")) { // Our objects are native.
      Flags.push_back(Arg.str());
      if (Separate)
        Flags.push_back(Value.str());
      if (Arg.starts_with("-I"))
        IncludeDirs.push_back(Value.str());
      if (Arg.starts_with("-g") && !Arg.starts_with("-gno-") &&
          !Arg.starts_with("-gz"))
        DebugInfo = Arg != "-g0" && Arg != "-ggdb0";
      DebugInfo |= Arg == "--debug";
    }
  }
}

std::vector<std::string> Invocation::join(ArrayRef<Input> With,
                                          StringRef To) const {
  std::vector<std::string> Args;
  for (size_t I = 0; I <= Flags.size(); ++I) {
    for (; !With.empty() && With[0].Position == I; With = With.drop_front())
      Args.insert(Args.end(), {"-x", With[0].Language, With[0].Path});
    if (I < Flags.size())
      Args.push_back(Flags[I]);
  }
  if (!To.empty())
    Args.insert(Args.end(), {"-o", To.str()});
  return Args;
}

static int runClang(std::vector<std::string> Args) {
  Args.insert(Args.begin(), llvmProgram("clang"));
  return run(Args);
}

/// Writes the guarded form of an assembly file to \p Guarded.
static int guardAssembly(const Invocation &Clang, const Input &Source,
                         const Options &O, const Rules &R,
                         const ScratchFile &Guarded) {
  std::string Path = Source.Path;
  if (Source.Language == "assembler-with-cpp") {
    Path = Guarded.path();
    std::vector<std::string> Args = Clang.join(Source, Path);
    Args.insert(Args.end(), {"-E", "-Qunused-arguments"});
    // Dependencies are those of the object, not of the scratch file.
    auto Lacks = [&](StringRef Flag) {
      return none_of(Args, [&](StringRef A) { return A.starts_with(Flag); });
    };
    SmallString<64> Object(Clang.Output.empty()
                               ? sys::path::stem(Source.Path).str() + ".o"
                               : Clang.Output);
    bool Depends = Clang.has("-MD") || Clang.has("-MMD");
    if (Depends && Lacks("-MT") && Lacks("-MQ"))
      Args.insert(Args.end(), {"-MQ", Object.c_str()});
    sys::path::replace_extension(Object, "d");
    if (Depends && Lacks("-MF"))
      Args.insert(Args.end(), {"-MF", Object.c_str()});
    if (int Status = runClang(Args))
      return Status;
  }
  auto File = check(MemoryBuffer::getFileOrSTDIN(Path), Source.Path);
  std::string Text = spliceAssembly(File->getBuffer(), Source.Path, R.State);
  if (O.ChecksCalls)
    Text = rewriteAssembly(Text, Source.Path, Clang.IncludeDirs, R, O);
  else // The link knows our objects by their facts, however few.
    Text += Facts().assembly();
  if (O.loadsAnywhere())
    Text = makePositionIndependent(Text, Source.Path, Clang.IncludeDirs);
  Guarded.write(Text);
  return 0;
}

int ccCommand(Arguments Args) {
  Options O = commandOptions(Args);
  Invocation Clang(O.Others);
  bool Links = !Clang.has("-c") && !Clang.has("-S");
  bool HasCode =
      any_of(Clang.Inputs,
             [](const Input &I) { return I.Language != "c-header"; }) ||
      any_of(Clang.Flags, [](StringRef F) { return F.starts_with("-l"); });
  if (O.Plain || !HasCode || Clang.has("-E") || Clang.has("-M") ||
      Clang.has("-MM") || Clang.has("-fsyntax-only") ||
      (O.Kind != CFI_IMAGE_PROGRAM && !Clang.has("-c")))
    become("clang", O.Others);
  for (StringRef Flag :
       {"-m32", "-m16", "-mx32", "-mcmodel=large", "-emit-llvm"})
    if (Clang.has(Flag))
      fatal(
          Flag +
          ": only x86-64 objects, with direct calls in reach, can be hardened");

  // Clang names each object after its source, and assembly comes from a copy.
  if (!Links && Clang.Output.empty() && Clang.Inputs.size() > 1) {
    int Status = 0;
    for (const Input &Source : Clang.Inputs) {
      std::vector<std::string> Command{selfPath(), "cc"};
      append_range(Command, O.Ours);
      append_range(Command, Clang.join(Source, ""));
      Status |= run(Command);
    }
    return Status;
  }

  if (O.loadsAnywhere())
    append_range(Clang.Flags, movableFlags());

  Rules R = Rules::read(O.RuleFiles);
  std::deque<ScratchFile> Scratch;
  std::vector<Input> Inputs = Clang.Inputs;
  for (Input &Source : Inputs) {
    refuseBitcode(Source.Path);
    if (Source.Language == "c++" || Source.Language == "ir")
      fatal(Source.Path + ": only C and assembly can be hardened");
    if (!StringRef(Source.Language).starts_with("assembler"))
      continue;
    const ScratchFile &Guarded = Scratch.emplace_back("s");
    if (int Status = guardAssembly(Clang, Source, O, R, Guarded))
      return Status;
    if (!Links && Clang.Output.empty())
      Clang.Output = sys::path::stem(Source.Path).str() + ".o";
    Source.Path = Guarded.path();
    Source.Language = "assembler";
  }

  std::vector<std::string> Command = Clang.join(Inputs, Clang.Output);
  Command.insert(Command.end(),
                 {"--start-no-unused-arguments",
                  "-fpass-plugin=" + libraryFile("cfi-plugin.so")});
  // Without -fplt, a call may go through a register unguarded. The rest has
  // -Xclang, so that assembly files and the link are unaffected. A contract is
  // found by the name of a field, even of a struct that only an extern has.
  if (O.ChecksCalls)
    Command.insert(Command.end(),
                   {"-fplt", "-Xclang", "-fsanitize=kcfi", "-Xclang",
                    O.Kind == CFI_IMAGE_PROGRAM || !O.Contracts.empty()
                        ? "-debug-info-kind=unused-types"
                        : "-debug-info-kind=constructor"});
  // Or each object would get LLVM's own thunk, which checks nothing.
  if (O.ChecksCalls && O.Retpoline)
    Command.emplace_back("-mretpoline-external-thunk");
  if (!Clang.DebugInfo)
    O.Ours.emplace_back("--drop-debug-info");
  if (O.Offer)
    Command.emplace_back("-emit-llvm");
  if (Links)
    Command.insert(Command.end(), {"--ld-path=" + libraryFile(LinkerName)});
  Command.emplace_back("--end-no-unused-arguments");
  O.bequeath();
  if (!O.Contracts.empty())
    isolate::bequeathFlags(Clang.Flags);
  if (Scratch.empty())
    become("clang", Command);
  Command.emplace_back("-Qunused-arguments");
  return runClang(Command);
}

} // namespace cfi
