//===- Devices.h - Which drivers a device pointer can lead to -------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_FACTS_DEVICES_H
#define CFI_FACTS_DEVICES_H

namespace llvm {
class Module;
} // namespace llvm

namespace cfi {

class Unit;

/// Narrows each call of a device's method to the drivers that it can have.
/// The facts of all bodies must have been taken.
void followDevices(Unit &U, llvm::Module &M);

} // namespace cfi

#endif
