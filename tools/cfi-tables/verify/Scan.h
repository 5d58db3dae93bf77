//===- Scan.h - Finds the instructions of a binary ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_VERIFY_SCAN_H
#define CFI_VERIFY_SCAN_H

#include "verify/Decoder.h"

namespace cfi::verify {

struct Edge {
  uint64_t From;
  uint64_t To;
  bool Calls = false;
};

class Scan {
public:
  Scan(const Binary &B, const Decoder &D);

  /// The size of the instruction found at this address, or 0.
  unsigned sizeAt(uint64_t Address) const;
  /// The instructions that end at this address; several if they overlap.
  llvm::SmallVector<uint64_t, 1> endingAt(uint64_t Address) const;

  /// Direct calls and jumps.
  std::vector<Edge> Branches;
  /// Indirect calls and jumps, sorted.
  std::vector<uint64_t> Indirect;
  /// All calls. An indirect one goes to 0.
  std::vector<Edge> Calls;
  /// The instructions that take an address in the text.
  std::vector<Edge> Mentions;
  /// Near and far, but not from an interrupt or a system call; sorted.
  std::vector<uint64_t> Returns;
  /// What Instruction::isPrivileged() holds for; sorted.
  std::vector<uint64_t> Privileged;
  uint64_t Instructions = 0;

private:
  uint8_t *cell(uint64_t Address);
  unsigned visit(uint64_t Address);
  void sweep(Range Code);
  void drain();
  void findNamelessCalls(const Section &S);
  void noteAddress(uint64_t Address);
  void noteOperands(const Instruction &I);

  const Binary &B;
  const Decoder &D;
  /// For each section, and each byte of it if executable: an instruction size.
  std::vector<std::vector<uint8_t>> Sizes;
  /// The executable sections, and whatever lies between them.
  Range Text;
  std::vector<uint64_t> Pending;
};

} // namespace cfi::verify

#endif
