//===- Image.h - The policy that a binary carries -------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Reads struct cfi_image and what it points to. These are only claims until
// Audit has checked them against the code.

#ifndef CFI_VERIFY_IMAGE_H
#define CFI_VERIFY_IMAGE_H

#include "verify/Binary.h"

#include "security/cfi/cfi_returns.h"

namespace cfi::verify {

struct TargetSet {
  std::string Name;
  /// Of the struct cfi_set.
  uint64_t Address;
  uint64_t Node;
  uint32_t Type;
  uint64_t Thunk;
  /// Of size 0 if the mask is malformed or reaches outside the file.
  Range Table;
  uint32_t Mask;
  bool Foreign;
  uint32_t SignatureTargets;
  /// The table's non-zero slots, sorted and distinct.
  std::vector<uint64_t> Members;
};

struct Exception {
  std::string Symbol;
  std::string Reason;
};

struct ReturnPolicy {
  /// Whether a program's map counts the address as in code with checks.
  bool isChecked(uint64_t Address) const;

  /// The struct cfi_returns, and the arrays that it points to.
  Range Record, LeadArray, Granules;
  /// Of size 0 in a module, or if the mask does not describe one.
  Range Table;
  uint64_t Mask = 0;
  std::vector<cfi_pair> Pairs;
  std::vector<cfi_lead> Leads;
  std::vector<uint8_t> Checked;
  /// The address of the first granule.
  uint64_t Base = 0;
};

struct Image {
  /// Ends the program with one line if the policy is absent or unreadable.
  explicit Image(const Binary &B);

  /// The section that points to the policy, or null.
  static const Section *pointerSection(const Binary &B);

  /// "program", "kernel" or "module".
  llvm::StringRef kindName() const;

  cfi_image_kind Kind;
  std::vector<TargetSet> Sets;
  std::vector<cfi_target> Targets;
  std::vector<Exception> Exceptions;
  /// Absent if returns go unchecked.
  std::optional<ReturnPolicy> Returns;
  /// Its pointers are the binary's addresses.
  cfi_image Header;
};

} // namespace cfi::verify

#endif
