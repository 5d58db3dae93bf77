//===- MovableData.h - Data that can move with the text -------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_MOVABLEDATA_H
#define CFI_REWRITE_MOVABLEDATA_H

namespace llvm {
class Module;
}

namespace cfi {

/// Puts in the movable part each static whose address stays there. The bodies
/// must be in their section already.
void moveData(llvm::Module &M);

} // namespace cfi

#endif
