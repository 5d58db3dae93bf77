//===- Options.cpp - Our own options, ahead of clang's or lld's -----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "support/Options.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"

#include <cstdlib>

using namespace llvm;

namespace cfi {

static constexpr char Variable[] = "CFI_TABLES_OPTIONS";

Options Options::parse(ArrayRef<std::string> Args) {
  SmallVector<const char *> Expanded;
  for (const std::string &Arg : Args)
    Expanded.push_back(Arg.c_str());
  BumpPtrAllocator Memory;
  check(cl::ExpansionContext(Memory, cl::TokenizeGNUCommandLine)
            .expandResponseFiles(Expanded),
        "response file");

  Options O;
  StringRef Returns;
  for (StringRef Arg : Expanded) {
    StringRef Value = Arg;
    bool Ours = true;
    if (Arg == "--kernel")
      O.Kind = CFI_IMAGE_KERNEL;
    else if (Arg == "--module")
      O.Kind = CFI_IMAGE_MODULE;
    else if (Arg == "--movable")
      O.Movable = true;
    else if (Arg == "--pinned")
      O.Pinned = O.Pinned.value_or("");
    else if (Value.consume_front("--pinned="))
      O.Pinned = Value;
    else if (Arg == "--unguarded")
      O.ChecksCalls = false;
    else if (Arg == "--plain")
      O.Plain = true;
    else if (Arg == "--wrappers-only")
      O.WrappersOnly = true;
    else if (Arg == "--drop-debug-info")
      O.DropDebugInfo = true;
    else if (Arg == "--offer")
      O.Offer = true;
    else if (Value.consume_front("--borrow="))
      O.Offers.push_back(Value.str());
    else if (Value.consume_front("--isolate="))
      O.Contracts.push_back(Value.str());
    else if (Value.consume_front("--kernel-id="))
      O.KernelId = Value;
    else if (Value.consume_front("--returns="))
      Returns = Value;
    else if (Value.consume_front("--rules="))
      O.RuleFiles.push_back(Value.str());
    else
      Ours = false;
    (Ours ? O.Ours : O.Others).push_back(Arg.str());
    // These are clang's, and our plugin must know of them too.
    if (Arg == "-mretpoline" || Arg == "-mno-retpoline") {
      O.Retpoline = Arg == "-mretpoline";
      O.Ours.push_back(Arg.str());
    }
  }
  // In a program, a retpoline would overwrite the red zone.
  O.Retpoline &= O.Kind != CFI_IMAGE_PROGRAM;
  if (Returns == "ret" || (Returns.empty() && O.Kind == CFI_IMAGE_PROGRAM))
    O.Returns = ReturnForm::Plain;
  else if (Returns == "jump")
    O.Returns = O.Retpoline ? ReturnForm::Retpoline : ReturnForm::Jump;
  else if (!Returns.empty() && Returns != "unchecked")
    fatal("--returns=" + Returns + ": expected ret, jump or unchecked");
  if (!O.Contracts.empty() && !O.ChecksCalls)
    fatal("--isolate needs guarded calls; leave out --unguarded");
  if (O.Movable && O.Pinned)
    fatal("a module cannot be both --movable and --pinned");
  if (O.loadsAnywhere() && O.Kind != CFI_IMAGE_MODULE)
    fatal(Twine(O.Movable ? "--movable" : "--pinned") + " needs --module");
  if ((O.Offer || !O.Offers.empty()) && O.Kind == CFI_IMAGE_PROGRAM)
    fatal("--offer and --borrow need --kernel or --module");
  if (!O.ChecksCalls && O.Kind == CFI_IMAGE_PROGRAM)
    fatal("--unguarded needs --kernel or --module");
  if (!O.ChecksCalls && (O.Returns || O.Offer || !O.Offers.empty()))
    fatal("--unguarded excludes checked returns, --offer and --borrow");
  return O;
}

void Options::bequeath() const {
  ::setenv(Variable, join(Ours, "\n").c_str(), /*overwrite=*/1);
}

Options Options::inherited() {
  SmallVector<StringRef> Args;
  StringRef(::getenv(Variable)).split(Args, '\n', -1, /*KeepEmpty=*/false);
  return parse(std::vector<std::string>(Args.begin(), Args.end()));
}

} // namespace cfi
