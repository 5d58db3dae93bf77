//===- Host.h - LLVM's programs and target, and our installed files -------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SUPPORT_HOST_H
#define CFI_SUPPORT_HOST_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace llvm {
class Target;
}

namespace cfi {

/// The path of a program of the LLVM that this tool was built against.
std::string llvmProgram(llvm::StringRef Name);

/// The path of a file in lib/adelie, found from the running command.
std::string libraryFile(llvm::StringRef Name);

/// The path of the running command.
std::string selfPath();

/// LLVM's x86-64 target, with its MC layer, parser and disassembler ready.
const llvm::Target &x86Target();

/// Runs a program and returns its exit status. With \p Log, all that it prints
/// goes to that file.
int run(llvm::ArrayRef<std::string> Command, llvm::StringRef Log = "");

/// A scratch file that goes with this object, on fatal() and on a signal.
class ScratchFile {
public:
  /// Without \p Beside, the file is in the system's temporary directory.
  explicit ScratchFile(llvm::StringRef Suffix, llvm::StringRef Beside = "");
  ScratchFile(const ScratchFile &) = delete;
  ScratchFile &operator=(const ScratchFile &) = delete;
  ~ScratchFile();

  const std::string &path() const { return Path; }
  void write(llvm::StringRef Contents) const;
  void renameTo(llvm::StringRef Destination) const;

private:
  std::string Path;
};

} // namespace cfi

#endif
