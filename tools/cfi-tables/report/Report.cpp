//===- Report.cpp - cfi-tables report -------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "driver/Commands.h"
#include "report/Figures.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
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
  bool AsJSON = Args.size() > 1 && Args[0] == "--json";
  bool AsPage = Args.size() > 2 && Args[0] == "--html";
  bool Reachable = Args.size() == 2 && Args[0] == "--reachable";
  Arguments Files = Args.drop_front(AsPage ? 2 : AsJSON || Reachable);
  if (Files.empty() ||
      any_of(Files, [](StringRef File) { return File.starts_with("-"); }))
    fatal("usage: cfi-tables report [--json | --html FILE] BINARY [MODULE...], "
          "or report --reachable BINARY");
  // With the page's name forgotten, the kernel would take its place.
  if (file_magic Magic;
      AsPage && sys::fs::is_regular_file(Args[1]) &&
      !identify_magic(Args[1], Magic) &&
      is_contained({file_magic::elf_executable, file_magic::elf_shared_object,
                    file_magic::elf_relocatable},
                   Magic))
    fatal(Args[1] + ": is a binary; name the page to write after --html");

  verify::Audit A(Files[0]);
  if (Reachable) {
    report::printReachable(A, outs());
    return 0;
  }
  report::Figures F(A, Files.drop_front());
  if (AsPage)
    report::writePage(F, Args[1]);
  else if (AsJSON)
    report::printJSON(F, outs(), 2);
  else
    report::printText(F, outs());
  return 0;
}
