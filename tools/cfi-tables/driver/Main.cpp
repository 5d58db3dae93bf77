//===- Main.cpp - The cfi-tables command ----------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "driver/Commands.h"
#include "isolate/Isolate.h"
#include "support/Diagnostics.h"
#include "support/Options.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;
using namespace cfi;

static constexpr struct {
  StringRef Name, Usage;
  int (*Run)(Arguments);
} Commands[] = {
    {"cc", "CLANG-ARGUMENTS...", ccCommand},
    {"ld", "LLD-ARGUMENTS...", ldCommand},
    {"report", "[--json | --html FILE] BINARY [MODULE...]", reportCommand},
    {"explain", "BINARY SITE [TARGET] [--with MODULE...]", explainCommand},
    {"assumptions", "BINARY [MODULE...]", assumptionsCommand},
    {"verify", "BINARY", verifyCommand},
    {"facts", "FILE...", factsCommand},
    {"imports", "OBJECT...", importsCommand},
    {"contracts", "PATH...", contractsCommand},
};

int main(int argc, char **argv) {
  InitLLVM Init(argc, argv);
  std::vector<std::string> Args(argv + 1, argv + argc);
  if (sys::path::filename(argv[0]) == LinkerName) {
    append_range(Args, Options::inherited().Ours);
    return ldCommand(Args);
  }

  StringRef Name = Args.empty() ? "" : Args[0].c_str();
  for (const auto &Command : Commands)
    if (Name == Command.Name)
      return Command.Run(Arguments(Args).drop_front());
  bool Asked = Name == "--help" || Name == "-h" || Name == "help";
  if (!Asked && !Args.empty())
    fatal("unknown command '" + Name + "'; try 'cfi-tables --help'");
  for (const auto &Command : Commands)
    (Asked ? outs() : errs())
        << (&Command == Commands ? "usage: " : "       ") << "cfi-tables "
        << Command.Name << " " << Command.Usage << "\n";
  return Asked ? 0 : 2;
}
