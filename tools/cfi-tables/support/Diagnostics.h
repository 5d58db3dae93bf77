//===- Diagnostics.h - One-line errors ------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SUPPORT_DIAGNOSTICS_H
#define CFI_SUPPORT_DIAGNOSTICS_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

namespace cfi {

/// Prints the message, removes unfinished output and exits with status 1.
[[noreturn]] void fatal(const llvm::Twine &Message);

inline void check(llvm::Error E, const llvm::Twine &Place) {
  if (E)
    fatal(Place + ": " + llvm::toString(std::move(E)));
}

template <typename T> T check(llvm::Expected<T> E, const llvm::Twine &Place) {
  check(E.takeError(), Place);
  return std::move(*E);
}

template <typename T> T check(llvm::ErrorOr<T> E, const llvm::Twine &Place) {
  return check(llvm::errorOrToExpected(std::move(E)), Place);
}

} // namespace cfi

#endif
