//===- Report.cpp - cfi-tables report -------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "driver/Commands.h"
#include "report/Figures.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace cfi::report {

/// The page is the template with the JSON report in a script element.
static void writePage(const Figures &F, StringRef Path) {
  std::string TemplatePath = libraryFile("page.html");
  auto Template = check(MemoryBuffer::getFile(TemplatePath), TemplatePath);
  auto [Head, Tail] = Template->getBuffer().split("@REPORT@");
  std::string Data;
  raw_string_ostream DataStream(Data);
  printJSON(F, DataStream, 0);
  // No name can close the element, or open a comment, without a '<'.
  SmallVector<StringRef> Pieces;
  StringRef(Data).split(Pieces, '<');
  Error Failure = writeToOutput(Path, [&, Head = Head, Tail = Tail](auto &OS) {
    OS << Head << join(Pieces, "\\u003c") << Tail;
    return Error::success();
  });
  if (Failure)
    fatal(toString(std::move(Failure)));
}

} // namespace cfi::report

int cfi::reportCommand(Arguments Args) {
  bool AsJSON = Args.size() == 2 && Args[0] == "--json";
  bool AsPage = Args.size() == 3 && Args[0] == "--html";
  if ((Args.size() != 1 && !AsJSON && !AsPage) ||
      StringRef(Args.back()).starts_with("-"))
    fatal("usage: cfi-tables report [--json | --html FILE] BINARY");

  verify::Audit A(Args.back());
  report::Figures F(A);
  if (AsPage)
    report::writePage(F, Args[1]);
  else if (AsJSON)
    report::printJSON(F, outs(), 2);
  else
    report::printText(F, outs());
  return 0;
}
