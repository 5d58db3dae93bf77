//===- Trace.cpp - The facts that a finished binary keeps -----------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "solve/Trace.h"
#include "link/Linked.h"
#include "solve/Boundary.h"
#include "support/Diagnostics.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace cfi {

static bool merge(Facts &All, const Linked &File, StringRef Path) {
  for (StringRef Name : {TraceSection, FactsSection})
    if (StringRef Section = File.section(Name); !Section.empty()) {
      All.merge(Section, Path);
      return true;
    }
  return false;
}

bool findFacts(Facts &All, StringRef Path) {
  Linked File(Path, Path);
  if (merge(All, File, Path))
    return true;

  StringRef Link = File.section(".gnu_debuglink").split('\0').first;
  SmallString<128> Beside(Path);
  check(errorCodeToError(sys::fs::make_absolute(Beside)), Path);
  sys::path::remove_filename(Beside);
  sys::path::append(Beside, Link);
  if (!Link.empty() && Link != sys::path::filename(Path))
    for (const std::string &Debug :
         {Beside.str().str(), ("/usr/lib/debug" + Beside).str()})
      if (sys::fs::is_regular_file(Debug))
        return merge(All, Linked(Debug, Debug), Debug);
  return false;
}

Facts readFacts(ArrayRef<std::string> Paths) {
  Facts All;
  for (const std::string &Path : Paths)
    if (!findFacts(All, Path))
      fatal(Path + ": has no flow facts; give an unstripped file that "
                   "cfi-tables built, or its debug file");
  mergeFunctions(All);
  return All;
}

} // namespace cfi
