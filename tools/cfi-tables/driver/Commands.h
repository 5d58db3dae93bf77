//===- Commands.h - The subcommands of cfi-tables -------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Each takes the arguments after its own name and returns the exit status.

#ifndef CFI_DRIVER_COMMANDS_H
#define CFI_DRIVER_COMMANDS_H

#include "llvm/ADT/ArrayRef.h"

#include <string>

namespace cfi {

using Arguments = llvm::ArrayRef<std::string>;

int ccCommand(Arguments Args);
int ldCommand(Arguments Args);
int factsCommand(Arguments Args);
int explainCommand(Arguments Args);
int assumptionsCommand(Arguments Args);
int reportCommand(Arguments Args);
int verifyCommand(Arguments Args);

} // namespace cfi

#endif
