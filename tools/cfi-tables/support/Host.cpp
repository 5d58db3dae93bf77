//===- Host.cpp - LLVM's programs and target, and our installed files -----===//
// SPDX-License-Identifier: BSD-2-Clause

#include "support/Host.h"
#include "support/Diagnostics.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace cfi {

std::string llvmProgram(StringRef Name) {
  return (LLVM_BINDIR "/" + Name).str();
}

std::string selfPath() {
  return sys::fs::getMainExecutable("cfi-tables",
                                    reinterpret_cast<void *>(&selfPath));
}

std::string libraryFile(StringRef Name) {
  std::string Self = selfPath();
  return (sys::path::parent_path(sys::path::parent_path(Self)) +
          "/lib/adelie/" + Name)
      .str();
}

const Target &x86Target() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmParser();
  LLVMInitializeX86Disassembler();
  std::string Problem;
  const Target *Found = TargetRegistry::lookupTarget("x86_64", Problem);
  if (!Found)
    fatal(Problem);
  return *Found;
}

int run(ArrayRef<std::string> Command, StringRef Log) {
  SmallVector<StringRef> Args(Command.begin(), Command.end());
  std::optional<StringRef> Redirects[3];
  if (!Log.empty())
    Redirects[1] = Redirects[2] = Log;
  std::string Problem;
  int Status = sys::ExecuteAndWait(Args[0], Args, std::nullopt, Redirects, 0, 0,
                                   &Problem);
  if (Status < 0)
    fatal(Args[0] + ": " + Problem);
  return Status;
}

ScratchFile::ScratchFile(StringRef Suffix, StringRef Beside) {
  SmallString<128> Name;
  std::error_code Code =
      Beside.empty()
          ? sys::fs::createTemporaryFile("cfi-tables", Suffix, Name)
          : sys::fs::createUniqueFile(Beside + ".%%%%%%." + Suffix, Name);
  check(errorCodeToError(Code), Beside.empty() ? "temporary file" : Beside);
  Path = Name.str();
  sys::RemoveFileOnSignal(Path);
}

ScratchFile::~ScratchFile() {
  (void)sys::fs::remove(Path);
  sys::DontRemoveFileOnSignal(Path);
}

void ScratchFile::write(StringRef Contents) const {
  check(writeToOutput(Path,
                      [&](raw_ostream &OS) {
                        OS << Contents;
                        return Error::success();
                      }),
        Path);
}

void ScratchFile::renameTo(StringRef Destination) const {
  check(errorCodeToError(sys::fs::rename(Path, Destination)), Destination);
}

} // namespace cfi
