//===- Linked.cpp - A view of what lld produced ---------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "link/Linked.h"
#include "support/Diagnostics.h"

using namespace llvm;
using namespace llvm::object;

namespace cfi {

Linked::Linked(StringRef Path, StringRef Name)
    : FileName(Name), File(check(ObjectFile::createObjectFile(Path), Name)) {
  auto *Object = dyn_cast<ELF64LEObjectFile>(File.getBinary());
  if (!Object || Object->getArch() != Triple::x86_64)
    fatal(Name + ": is " + File.getBinary()->getFileFormatName() +
          ", not x86-64 ELF");

  for (ELFSymbolRef Each : Object->symbols()) {
    // A global may have been made local by now. It then follows any static of
    // its name, as one that is still global does.
    Symbol &S = Symbols[check(Each.getName(), Name)];
    section_iterator Home = check(Each.getSection(), Name);
    S.Defined = Home != Object->section_end();
    S.Global = Each.getBinding() != ELF::STB_LOCAL;
    S.IFunc = Each.getELFType() == ELF::STT_GNU_IFUNC;
    S.Code = S.Defined ? Home->isText() : Each.getELFType() != ELF::STT_OBJECT;
    if (S.Defined)
      S.FileOffset = ELFSectionRef(*Home).getOffset() - Home->getAddress() +
                     check(Each.getValue(), Name);
  }
  for (ELFSymbolRef Each : Object->getDynamicSymbolIterators())
    if (auto It = Symbols.find(check(Each.getName(), Name));
        It != Symbols.end())
      It->second.Exported = It->second.Defined;
}

const Linked::Symbol *Linked::symbol(StringRef Name) const {
  auto It = Symbols.find(Name);
  return It == Symbols.end() ? nullptr : &It->second;
}

StringRef Linked::section(StringRef Name) const {
  for (SectionRef Each : File.getBinary()->sections())
    if (check(Each.getName(), FileName) == Name)
      return check(Each.getContents(), FileName);
  return "";
}

} // namespace cfi
