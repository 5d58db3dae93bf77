//===- SourceMap.h - The source line of an address ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_VERIFY_SOURCEMAP_H
#define CFI_VERIFY_SOURCEMAP_H

#include "verify/Binary.h"

#include "llvm/DebugInfo/DWARF/DWARFContext.h"

namespace cfi::verify {

struct SourceLine {
  std::string File;
  /// 0 where the compiler merged several lines.
  unsigned Line;
  unsigned Column;
  bool IsAssembly;
};

/// Reads the DWARF line tables of a binary, or of the file that its debug link
/// names. Without either it knows no address.
class SourceMap {
public:
  /// Assembly's tables are a small part of a kernel's, and quick to read.
  explicit SourceMap(const Binary &B, bool AssemblyOnly = false);

  std::optional<SourceLine> lookUp(uint64_t Address) const;

private:
  struct Sequence : Range {
    llvm::DWARFUnit *Unit;
    const llvm::DWARFDebugLine::LineTable *Lines;
    llvm::object::SectionedAddress InFile;
  };

  llvm::object::OwningBinary<llvm::object::ObjectFile> DebugFile;
  std::unique_ptr<llvm::DWARFContext> Dwarf;
  std::vector<Sequence> Sequences;
};

} // namespace cfi::verify

#endif
