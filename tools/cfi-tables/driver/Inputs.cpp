//===- Inputs.cpp - What the commands check about their inputs ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "driver/Inputs.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <unistd.h>

using namespace llvm;

namespace cfi {

Options commandOptions(ArrayRef<std::string> Args) {
  Options O = Options::parse(Args);
  std::string Libc = libraryFile("libc.rules");
  if (O.Kind == CFI_IMAGE_PROGRAM && !is_contained(O.RuleFiles, Libc)) {
    O.RuleFiles.insert(O.RuleFiles.begin(), Libc);
    O.Ours.insert(O.Ours.begin(), "--rules=" + Libc);
  }
  return O;
}

void refuseBitcode(StringRef Path) {
  file_magic Magic;
  if (!sys::fs::is_regular_file(Path) || identify_magic(Path, Magic) ||
      Magic != file_magic::bitcode)
    return;
  auto File = check(MemoryBuffer::getFile(Path), Path);
  fatal(Path + ": is bitcode from " +
        check(getBitcodeProducerString(*File), Path) +
        ", not an object; compile its source with 'cfi-tables cc'");
}

void become(StringRef Program, ArrayRef<std::string> Args) {
  std::string Path = llvmProgram(Program);
  std::vector<char *> Pointers{Path.data()};
  for (const std::string &Arg : Args)
    Pointers.push_back(const_cast<char *>(Arg.c_str()));
  Pointers.push_back(nullptr);
  ::execv(Path.c_str(), Pointers.data());
  fatal(Path + ": " + sys::StrError() + "; install LLVM 19's clang and lld");
}

} // namespace cfi
