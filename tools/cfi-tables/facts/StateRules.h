//===- StateRules.h - Rules that edit assembly and its wrappers in C ------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// cfi-tables(1) describes each.

#ifndef CFI_FACTS_STATERULES_H
#define CFI_FACTS_STATERULES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace cfi {

struct StateRules {
  /// Returns whether the line is one of these rules.
  bool addRule(llvm::ArrayRef<const char *> Words, const std::string &Place);
  /// Returns whether the line is assembly for the rule above it.
  bool addText(llvm::StringRef Line);

  struct Edit {
    std::string Place, Word;
    /// Which statement that starts with Word: from 1, or from -1 at the end.
    int Occurrence;
    bool Replaces;
    std::string Text;
  };
  struct Splice {
    /// From is a label or a macro. Without To, the next name ends the region.
    std::string Place, File, From, To;
    std::vector<std::string> Digests;
    std::vector<Edit> Edits;
  };
  std::vector<Splice> Splices;
  /// Goes ahead of each file that has a splice.
  std::string Prelude;

  struct Recovery {
    std::string Place, File, Label;
  };
  std::vector<Recovery> Recoveries;

  /// File and Caller are empty if the rule is for every call.
  struct Redirection {
    std::string Place, Wrapper, Replacement, File, Caller;
  };
  std::vector<Redirection> Redirections;

private:
  enum { None, InPrelude, InEdit } Open = None;
};

/// Whether a rule's \p File is the source at \p Path.
inline bool namesFile(llvm::StringRef File, llvm::StringRef Path) {
  return Path.consume_back(File) && (Path.empty() || Path.ends_with("/"));
}

} // namespace cfi

#endif
