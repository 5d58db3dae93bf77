//===- Linked.h - A view of what lld produced -----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_LINKED_H
#define CFI_LINK_LINKED_H

#include "llvm/ADT/StringMap.h"
#include "llvm/Object/ELFObjectFile.h"

namespace cfi {

class Linked {
public:
  struct Symbol {
    bool Defined = false, Code = false, IFunc = false, Exported = false;
    bool Global = false;
    uint64_t FileOffset = 0; ///< Of defined code.
  };

  /// \p Name is what messages call the file.
  Linked(llvm::StringRef Path, llvm::StringRef Name);

  /// The last symbol of that name, or null.
  const Symbol *symbol(llvm::StringRef Name) const;
  const llvm::StringMap<Symbol> &symbols() const { return Symbols; }
  const llvm::object::ObjectFile &object() const { return *File.getBinary(); }
  /// The contents of a section; empty if there is none.
  llvm::StringRef section(llvm::StringRef Name) const;
  llvm::StringRef bytes() const { return File.getBinary()->getData(); }

private:
  std::string FileName;
  llvm::object::OwningBinary<llvm::object::ObjectFile> File;
  llvm::StringMap<Symbol> Symbols;
};

} // namespace cfi

#endif
