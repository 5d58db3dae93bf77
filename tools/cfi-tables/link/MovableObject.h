//===- MovableObject.h - A relocatable object that can be edited ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// LLVM reads ELF, but its library for editing it cannot touch relocations.
//
//===----------------------------------------------------------------------===//

#ifndef CFI_LINK_MOVABLEOBJECT_H
#define CFI_LINK_MOVABLEOBJECT_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/Object/ELFTypes.h"

#include <deque>
#include <string>
#include <vector>

namespace cfi {

/// Sections and symbols are known by their indexes, which adding never changes.
class MovableObject {
public:
  using ELFT = llvm::object::ELF64LE;
  using Rela = ELFT::Rela;

  static constexpr char Trap = '\xcc';

  struct Section {
    std::string Name;
    ELFT::Shdr Header;
    std::string Contents;
    std::vector<ELFT::Rela> Relocations; ///< Those that apply to this section.
  };

  struct Symbol {
    std::string Name;
    ELFT::Sym Entry;
  };

  explicit MovableObject(llvm::StringRef Path);

  /// The named section's index, or 0.
  unsigned findSection(llvm::StringRef Name) const;
  /// The named section's index; a new one is empty, allocated and read-only.
  unsigned getOrAddSection(llvm::StringRef Name);

  /// Defines a hidden symbol, which may have been undefined until now.
  unsigned define(llvm::StringRef Name, unsigned Section, uint64_t Offset);
  void relocate(unsigned Section, uint64_t Offset, unsigned Type,
                unsigned Symbol, int64_t Addend);

  /// Removes the symbols whose names have \p Prefix, for others of their value.
  /// This alone changes indexes, so it must come first.
  void mergeAliases(llvm::StringRef Prefix);

  /// A symbol at the start of the section.
  unsigned startOf(unsigned Section);
  /// Gives the section pages of its own, at least one.
  void padToPages(unsigned Section, char Filler);

  /// Fails, naming the place and the target of one of the section's
  /// relocations.
  [[noreturn]] void refuse(unsigned Section, const Rela &R,
                           const llvm::Twine &Problem) const;

  /// The file, with the sections \p Last after all others and in that order.
  std::string serialize(llvm::ArrayRef<unsigned> Last) &&;

  std::deque<Section> Sections;
  std::deque<Symbol> Symbols;

private:
  std::string describe(unsigned Section, uint64_t Offset) const;
  unsigned addString(unsigned Table, llvm::StringRef Text);
  unsigned addSection(llvm::StringRef Name, unsigned Type, uint64_t Flags);
  void storeRelocations();
  void reorder(llvm::ArrayRef<unsigned> Last);

  ELFT::Ehdr Header;
  unsigned SymbolTable = 0;
  llvm::DenseMap<unsigned, unsigned> Starts;
};

} // namespace cfi

#endif
