//===- Binary.h - A finished binary, as it is once loaded -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Kernels, modules and programs all become one relocated address space, so
// that nothing after this reader depends on the kind of ELF file.

#ifndef CFI_VERIFY_BINARY_H
#define CFI_VERIFY_BINARY_H

#include "llvm/Object/ELFObjectFile.h"

#include <cstring>
#include <map>
#include <optional>
#include <vector>

namespace cfi::verify {

struct Range {
  uint64_t Start = 0;
  uint64_t Size = 0;

  uint64_t end() const { return Start + Size; }
  bool contains(uint64_t Address, uint64_t Bytes = 1) const {
    return Address - Start < Size && Bytes <= Size - (Address - Start);
  }
};

struct Section : Range {
  llvm::StringRef Name;
  bool Executable = false;
  bool Writable = false;
  /// Empty where the file holds none, as for .bss.
  std::vector<uint8_t> Bytes;
};

/// A symbol in an executable section.
struct Symbol : Range {
  enum Kinds { Function, Label, Object };
  llvm::StringRef Name;
  Kinds Kind = Label;
  /// The source file, which ELF records for local symbols only.
  llvm::StringRef File;
  /// If so, the address is its resolver's.
  bool IFunc = false;
};

/// What only the loader can resolve: an undefined symbol or an ifunc's choice.
/// Each stands at an address of its own, past the binary's end.
struct Import {
  llvm::StringRef Name;
  bool MayBeCode = true;
  uint64_t Address = 0;
  /// 0 unless it is an ifunc of this binary.
  uint64_t Resolver = 0;
};

class Binary {
public:
  /// Ends the program with one line if the file is not a whole amd64 binary.
  explicit Binary(llvm::StringRef Path);

  [[noreturn]] void refuse(const llvm::Twine &Problem) const;

  llvm::StringRef path() const { return Path; }
  const llvm::object::ELF64LEObjectFile &object() const;
  bool isRelocatable() const { return object().isRelocatableObject(); }
  bool isPositionIndependent() const {
    return object().getELFFile().getHeader().e_type == llvm::ELF::ET_DYN;
  }
  uint64_t entry() const { return object().getELFFile().getHeader().e_entry; }

  /// Where the ELF header is loaded.
  uint64_t base() const { return Base; }

  llvm::ArrayRef<Section> sections() const { return Sections; }
  const Section *sectionAt(uint64_t Address) const;
  const Section *sectionNamed(llvm::StringRef Name) const;

  /// Empty unless the file holds all of the bytes.
  llvm::ArrayRef<uint8_t> bytes(uint64_t Address, uint64_t Size) const;
  std::optional<std::string> string(uint64_t Address) const;
  template <typename T> std::optional<T> read(uint64_t Address) const {
    llvm::ArrayRef<uint8_t> Bytes = bytes(Address, sizeof(T));
    if (Bytes.empty())
      return std::nullopt;
    T Value;
    std::memcpy(&Value, Bytes.data(), sizeof(T));
    return Value;
  }

  /// Ends the program unless the file holds the whole of a policy's array.
  template <typename T>
  std::vector<T> readArray(const T *At, uint64_t Count) const {
    llvm::ArrayRef<uint8_t> Bytes =
        bytes(reinterpret_cast<uintptr_t>(At), Count * sizeof(T));
    if (Bytes.size() / sizeof(T) != Count)
      refuse("damaged policy: an array is outside the file");
    std::vector<T> Array(Count);
    llvm::copy(Bytes, reinterpret_cast<uint8_t *>(Array.data()));
    return Array;
  }

  /// Whether the file holds these bytes, and they cannot be written once the
  /// binary runs.
  bool isReadOnly(uint64_t Address, uint64_t Size) const;

  /// The words that may be addresses: those that a relocation fills or, in a
  /// binary linked for a fixed address, any aligned word of data.
  llvm::ArrayRef<uint64_t> pointers() const { return Pointers; }

  /// Sorted by address.
  llvm::ArrayRef<Symbol> symbols() const { return Symbols; }
  llvm::ArrayRef<Symbol> symbolsAt(uint64_t Address) const;
  const Symbol *symbolNamed(llvm::StringRef Name) const;
  /// The function or object that holds the address, else the last label. A
  /// function without a size lasts until the next function.
  const Symbol *owner(uint64_t Address) const;
  /// The last symbol at or before the address, in the same section.
  const Symbol *lastSymbol(uint64_t Address) const;
  llvm::ArrayRef<Import> imports() const { return Imports; }
  /// The addresses that the dynamic symbol table gives to other objects.
  std::vector<uint64_t> exports() const;
  const Import *importAt(uint64_t Address) const;
  bool isFunctionEntry(uint64_t Address) const;

  /// "symbol+0x1c", fit to print.
  std::string place(uint64_t Address) const;

private:
  using File = llvm::object::ELF64LEFile;

  void readSections(const File &Elf);
  void readSegments(const File &Elf);
  void readSymbols(const File &Elf);
  void relocate(const File &Elf);
  void apply(const File &Elf, const File::Elf_Shdr &Table,
             const File::Elf_Rela &Relocation);
  uint64_t resolve(const File &Elf, const File::Elf_Shdr &Table,
                   const File::Elf_Rela &Relocation);
  std::optional<uint64_t> addressOf(const File::Elf_Sym &Entry) const;
  uint64_t import(uint64_t Resolver, Import What);
  uint64_t gotSlot(uint64_t Value);

  std::string Path;
  llvm::object::OwningBinary<llvm::object::ObjectFile> Owner;
  std::vector<Section> Sections;
  /// By index in the file; absent for a section that is not loaded.
  std::vector<std::optional<uint64_t>> SectionStarts;
  Range Relro;
  uint64_t Base = 0;
  std::vector<uint64_t> Pointers;
  std::vector<Symbol> Symbols;
  /// The symbols that own addresses, sorted and disjoint.
  std::vector<std::pair<Range, const Symbol *>> Owners;
  std::map<uint64_t, uint64_t> GotSlots;
  uint64_t ImportBase = 0;
  std::vector<Import> Imports;
  std::map<std::pair<uint64_t, llvm::StringRef>, uint64_t> ImportAddresses;
};

/// The text as valid UTF-8 without control characters.
std::string printable(llvm::StringRef Text);

std::string hex(uint64_t Value);

} // namespace cfi::verify

#endif
