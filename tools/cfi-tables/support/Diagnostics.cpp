//===- Diagnostics.cpp - One-line errors ----------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "support/Diagnostics.h"

#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdlib>

void cfi::fatal(const llvm::Twine &Message) {
  llvm::outs().flush();
  llvm::errs() << "cfi-tables: error: " << Message << "\n";
  llvm::sys::RunInterruptHandlers();
  std::_Exit(1);
}
