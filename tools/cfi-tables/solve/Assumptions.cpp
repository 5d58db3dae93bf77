//===- Assumptions.cpp - Lists the lines that break the assumptions -------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Plain taint tracking assumes that a function pointer is only ever assigned,
// and that nothing points to one. Our analysis follows the flow where that
// fails, and this list says what each such line costs in precision.

#include "solve/Assumptions.h"
#include "driver/Commands.h"
#include "solve/Solution.h"
#include "solve/Trace.h"
#include "solve/Widening.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace cfi {

/// The link's summary names this many lines.
static constexpr size_t WidestShown = 3;
/// A hint spells out this many modules.
static constexpr size_t ModulesShown = 3;

static StringRef describe(Breach Why) {
  switch (Why) {
  case Breach::Cast:
    return "is converted to or from another type";
  case Breach::Arithmetic:
    return "goes through arithmetic";
  case Breach::Address:
    return "is reached through a pointer to it";
  case Breach::View:
    return "is in memory that is used as another type";
  case Breach::Assembly:
    return "passes through assembly";
  case Breach::None:
    break;
  }
  llvm_unreachable("only marked facts are listed");
}

static void print(const Facts &All, ArrayRef<Widening> Found, Arguments Files,
                  raw_ostream &OS) {
  Arguments Modules = Files.drop_front();
  std::string With = Modules.empty() ? ""
                     : Modules.size() > ModulesShown
                         ? " --with MODULE..."
                         : " --with " + join(Modules, " ");
  for (const Widening &W : Found) {
    OS << All.describe(W.At) << ": warning: function pointer "
       << describe(W.Why) << "\n  note: " << All.nameOf(W.Call->Callee);
    if (W.With == W.Without)
      OS << " gets the same functions by other lines; no set is wider\n";
    else if (W.With == 1)
      OS << " may now hold 1 function, not 0\n";
    else
      OS << " may now hold any of " << W.With << " functions, not " << W.Without
         << "\n";
    OS << "  note: run 'cfi-tables explain " << Files[0] << " "
       << All.text(W.Call->Function) << " " << All.text(W.Example->Symbol)
       << With << "' to see the flow\n";
  }
}

void listAssumptions(const Facts &All, const Solution &Solved,
                     StringRef Binary) {
  std::vector<Widening> Found = findWidenings(All, Solved);
  std::string Text, Path = (Binary + ".assumptions").str();
  raw_string_ostream OS(Text);
  print(All, Found, Binary.str(), OS);
  ScratchFile List("tmp", Path);
  List.write(Text);
  List.renameTo(Path);
  if (Found.empty())
    return;

  outs() << "cfi-tables: " << Path << " lists " << Found.size()
         << (Found.size() == 1 ? " line" : " lines")
         << " where a function pointer is not plainly assigned";
  StringRef Lead = "; widest: ";
  for (const Widening &W : ArrayRef(Found).take_front(WidestShown))
    if (W.With > W.Without)
      outs() << std::exchange(Lead, ", ")
             << sys::path::filename(All.describe(W.At)) << " (+"
             << W.With - W.Without << ")";
  outs() << "\n";
}

int assumptionsCommand(Arguments Args) {
  if (Args.empty() || StringRef(Args[0]).starts_with("-"))
    fatal("usage: cfi-tables assumptions BINARY [MODULE...]");
  Facts All = readFacts(Args);
  print(All, findWidenings(All, Solution(All)), Args, outs());
  return 0;
}

} // namespace cfi
