//===- Vendor.cpp - Objects in a module that we did not compile -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The loader reads the relocations of a vendor's code as it does those of a
// wholly foreign module. The link has only to say where that code is.

#include "link/Vendor.h"
#include "facts/Facts.h"
#include "link/Linked.h"
#include "security/cfi/cfi_door.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/Object/Archive.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace llvm::object;

namespace cfi {

bool isForeign(const ObjectFile &Object) {
  bool HasCode = false;
  for (SectionRef Each : Object.sections()) {
    if (check(Each.getName(), Object.getFileName()) == FactsSection &&
        Each.getSize())
      return false;
    HasCode |= Each.isText() && Each.getSize();
  }
  return HasCode;
}

void refuseForeignMembers(StringRef Path) {
  OwningBinary<Binary> File = check(createBinary(Path), Path);
  Error Problem = Error::success();
  for (const Archive::Child &Member :
       cast<Archive>(File.getBinary())->children(Problem)) {
    std::unique_ptr<Binary> Contents = check(Member.getAsBinary(), Path);
    if (auto *Object = dyn_cast<ObjectFile>(Contents.get());
        Object && isForeign(*Object))
      fatal(Path + "(" + Object->getFileName() +
            "): was not compiled by 'cfi-tables cc'; extract it, and link it "
            "as an object");
  }
  check(std::move(Problem), Path);
}

int bundleVendorObjects(ArrayRef<std::string> Paths,
                        const std::string &Bundle) {
  // This also leaves one section of each name, for objcopy to put symbols in.
  std::vector<std::string> Link{llvmProgram("ld.lld"), "-r",
                                "--force-group-allocation", "-o", Bundle};
  append_range(Link, Paths);
  if (int Status = run(Link))
    return Status;

  std::string Marks;
  Linked Object(Bundle, Paths.front());
  for (ELFSectionRef Each : Object.object().sections())
    if ((Each.getFlags() & (ELF::SHF_ALLOC | ELF::SHF_MERGE)) ==
            ELF::SHF_ALLOC &&
        Each.getSize())
      Marks += formatv("--add-symbol \"" CFI_VENDOR_BEGIN "{0}={1}:0\"\n"
                       "--add-symbol \"" CFI_VENDOR_END "{0}={1}:{2}\"\n",
                       Each.getIndex(), check(Each.getName(), Paths.front()),
                       Each.getSize());
  ScratchFile Arguments("args");
  Arguments.write(Marks);
  return run({llvmProgram("llvm-objcopy"), "@" + Arguments.path(), Bundle});
}

} // namespace cfi
