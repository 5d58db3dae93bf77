//===- Vendor.h - Objects in a module that we did not compile -------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_VENDOR_H
#define CFI_LINK_VENDOR_H

#include "llvm/Object/ObjectFile.h"

namespace cfi {

/// Whether an object has code, but no facts.
bool isForeign(const llvm::object::ObjectFile &Object);

/// Fails if an archive has such an object.
void refuseForeignMembers(llvm::StringRef Path);

/// Links objects into one, with the marks by which the loader finds their
/// sections in a module. Returns an exit status.
int bundleVendorObjects(llvm::ArrayRef<std::string> Paths,
                        const std::string &Bundle);

} // namespace cfi

#endif
