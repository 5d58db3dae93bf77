//===- Text.h - The characters of an annotation file ----------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_ISOLATE_TEXT_H
#define CFI_ISOLATE_TEXT_H

#include "isolate/Contracts.h"

namespace cfi::isolate {

/// Reads a file, and moves its directives to \p In. What is left has spaces for
/// them and for comments, on the same lines. Its brackets and quotes match.
std::string readStatements(File &In);

/// Where \p Part, less any leading space, is in \p Whole, the text of \p In.
Origin originOf(const File &In, llvm::StringRef Whole, llvm::StringRef Part);

bool isWord(char C);
std::string oneLine(llvm::StringRef Text);
/// The length of \p Text up to the first of \p Stops that no bracket encloses.
size_t before(llvm::StringRef Text, llvm::StringRef Stops);
/// Where \p Word first stands alone in \p Text, outside quotes.
size_t findWord(llvm::StringRef Text, llvm::StringRef Word);

} // namespace cfi::isolate

#endif
