//===- AsmListing.h - An assembly file, as the assembler sees it ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Runs LLVM's assembler over a file and keeps its labels, instructions and data
// words, with macros and conditionals expanded. Statements that may have to be
// rewritten remember the piece of source text that they came from.

#ifndef CFI_REWRITE_ASMLISTING_H
#define CFI_REWRITE_ASMLISTING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/MC/MCAsmMacro.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSymbolELF.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cfi {

/// Source text that spells a call, `jmp *X`, `ret` or a numeric label. In a
/// macro, one spelling gives rise to any number of statements.
struct AsmSpelling {
  llvm::StringRef Text;
  llvm::StringRef Operand; ///< X, for an indirect transfer.
  unsigned Expansions = 0;
};

struct AsmStatement {
  enum KindTy { Label, Instruction, Word, Bytes } Kind = Bytes;
  const llvm::MCSymbol *Symbol = nullptr; ///< A label's.
  llvm::MCInst Inst;
  const llvm::MCExpr *Value = nullptr; ///< A word's.
  bool Is64Bit = true;

  const llvm::MCSection *Section = nullptr;
  /// The nearest label above that reaches the symbol table, if any.
  const llvm::MCSymbol *Owner = nullptr;
  unsigned Position = 0; ///< Counts statements in source order.
  unsigned Line = 0;     ///< In a macro, the last line seen outside one.
  std::optional<unsigned> Spelling;
  unsigned Expansion = 0; ///< Which of its spelling's, from 0.
};

using AsmSection = std::vector<AsmStatement>;

/// The general registers, by their encodings.
// clang-format off
enum Gpr : unsigned {
  RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
  R8, R9, R10, R11, R12, R13, R14, R15,
  NumGprs
};
// clang-format on

class AsmListing {
public:
  /// \p Source must be null-terminated, and outlive the listing. Bad assembly
  /// is fatal.
  AsmListing(llvm::StringRef Source, llvm::StringRef Name,
             llvm::ArrayRef<std::string> IncludeDirs);
  ~AsmListing();

  std::vector<AsmSpelling> Spellings; ///< In source order.
  llvm::MapVector<const llvm::MCSection *, AsmSection> Sections;
  std::vector<const llvm::MCSymbol *> Aliases; ///< Made by .set and its kin.
  llvm::DenseMap<const llvm::MCSymbol *, unsigned> Begins; ///< Of labels.
  llvm::DenseMap<const llvm::MCSymbol *, unsigned> Ends;   ///< Of each .size.

  /// The statements from \p Label to the end of its section; none if it is not
  /// a label of this file.
  llvm::ArrayRef<AsmStatement> from(const llvm::MCSymbol *Label) const;

  /// The section that holds \p S.
  llvm::ArrayRef<AsmStatement> sectionOf(const AsmStatement &S) const {
    return Sections.find(S.Section)->second;
  }
  llvm::ArrayRef<AsmStatement> after(const AsmStatement &S) const {
    return {&S + 1, sectionOf(S).end()};
  }

  /// The file and line of \p S before preprocessing.
  std::pair<llvm::StringRef, unsigned> place(const AsmStatement &S) const;

  const llvm::MCInstrDesc &describe(const llvm::MCInst &Inst) const;
  llvm::StringRef opcodeName(const llvm::MCInst &Inst) const;

  /// The general register that \p Reg is, or is part of.
  std::optional<Gpr> gpr(llvm::MCRegister Reg) const;
  llvm::StringRef registerName(llvm::MCRegister Reg) const;

  /// Whether this is a near, 64-bit `call *X` or `jmp *X`.
  bool isIndirect(const AsmStatement &S) const;

  /// Whether this is a near, 64-bit return.
  bool isReturn(const AsmStatement &S) const;

  /// Whether this is `xor R, R` or `sub R, R`, which only seem to read R.
  bool isZeroing(const llvm::MCInst &Inst) const;

  /// Whether control never passes from this instruction to the next.
  bool endsPath(const llvm::MCInst &Inst) const;

  /// The label or symbol that a direct call or jump goes to.
  const llvm::MCSymbol *directTarget(const AsmStatement &S) const;

  /// Visits the tokens of each statement as it is written, labels included.
  void forEachStatement(
      llvm::StringRef Source,
      llvm::function_ref<void(llvm::ArrayRef<llvm::AsmToken>)> Visit) const;

private:
  void scan(llvm::StringRef Source);

  /// The preprocessor's line markers, by the line that follows each.
  std::map<unsigned, std::pair<llvm::StringRef, unsigned>> Origins;
  struct Assembler;
  std::unique_ptr<Assembler> MC;
};

/// Whether other files can refer to \p Symbol.
bool isGlobal(const llvm::MCSymbol *Symbol);

/// The symbol whose address \p E gives, perhaps with an offset or less another
/// address. An alias that is private to the file gives way to what it names.
const llvm::MCSymbolRefExpr *referenceIn(const llvm::MCExpr *E);

} // namespace cfi

#endif
