//===- Unit.h - The passes that isolate one unit --------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_ISOLATE_UNIT_H
#define CFI_ISOLATE_UNIT_H

#include "isolate/Contracts.h"
#include "isolate/Notes.h"

#include "llvm/ADT/Twine.h"

namespace llvm {
class CallBase;
class CallInst;
class Function;
class Instruction;
class IRBuilderBase;
class Module;
class Type;
class Value;
} // namespace llvm

namespace cfi::isolate {

/// Attributes by which prepare() speaks to rewrite(), across the optimiser.
/// A function's holds the name of its entry; a variable's that of its struct.
constexpr char EntryMark[] = "lxfi-entry", ObjectMark[] = "lxfi-object";
/// On a function whose "inline" or "inside" contract applies; holds its
/// linkage.
constexpr char ContractMark[] = "lxfi-contract";
/// On a call through a pointer that has a contract; holds its name.
constexpr char PointerMark[] = "lxfi-pointer";

/// Adds a line to the unit's notes. In \p Text, \v stands for a new line.
void note(llvm::Module &M, Note Kind, llvm::StringRef Symbol,
          const llvm::Twine &Text = "");

/// Where \p I is in the source, for a message.
std::string placeOf(const llvm::Instruction &I);

/// The hooks of lxfi_gate.h and of some contracts, compiled beside the unit's
/// source and linked into it.
class Hooks {
public:
  Hooks(llvm::Module &M, const Contracts &All,
        llvm::ArrayRef<const Contract *> Needed);

  /// Calls the hook \p Name, or the kernel's "__lxfi_" function of that name.
  /// Integers and pointers are converted as it needs.
  llvm::CallInst *call(llvm::IRBuilderBase &B, llvm::StringRef Name,
                       llvm::ArrayRef<llvm::Value *> Arguments);
  /// Calls a hook of \p C, for \p User. A null argument is one that it lacks.
  void call(llvm::IRBuilderBase &B, const Contract &C, bool Pre,
            llvm::ArrayRef<llvm::Value *> Arguments, llvm::StringRef User);

  /// Copies each hook to its calls, and removes them all.
  void finish();

  llvm::Type *Frame; ///< struct lxfi_call
  /// By function that the unit declares, a draft of its contract.
  llvm::StringMap<std::string> Drafts;

private:
  llvm::Module &M;
};

/// Whether only loads and stores within \p Size bytes use the variable.
bool isPrivate(const llvm::Value &Variable, uint64_t Size);

/// Checks each of \p F's stores. \p Site counts them through the unit.
void checkStores(llvm::Function &F, Hooks &H, unsigned &Site);

/// Why \p Call may write more than its memory operands, or nothing.
std::string hiddenWrite(const llvm::CallBase &Call);
/// The same for assembly outside any function.
std::string hiddenCode(llvm::StringRef Assembly);

} // namespace cfi::isolate

#endif
