//===- Verify.cpp - cfi-tables verify -------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "driver/Commands.h"
#include "support/Diagnostics.h"
#include "verify/Audit.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace cfi::verify;

int cfi::verifyCommand(Arguments Args) {
  if (Args.size() != 1 || StringRef(Args[0]).starts_with("-"))
    fatal("usage: cfi-tables verify BINARY");
  Audit A(Args[0]);

  size_t Listed = count_if(A.UnguardedTransfers,
                           [](const Unguarded &U) { return U.Excuse; });
  auto Row = [](uint64_t Count, const Twine &What) {
    outs() << formatv("{0,9:N}  {1}\n", Count, What);
  };
  outs() << formatv("{0}: {1}, {2:N} instructions\n", Args[0],
                    A.Policy.kindName(), A.Code.Instructions);
  Row(A.Sites.size(), formatv("call sites, through the thunks of {0:N} sets",
                              A.Policy.Sets.size()));
  Row(A.Code.Indirect.size(), "indirect calls and jumps:");
  Row(A.CheckedJumps, "  checked against a set");
  Row(A.SwitchJumps, "  bounded switch jumps");
  Row(A.SlotTransfers, "  through a read-only slot");
  if (A.MovableEntries)
    Row(A.MovableEntries, "  from a wrapper into movable text");
  Row(Listed, "  unguarded, with a reason");
  Row(A.UnguardedTransfers.size() - Listed, "  not accounted for");
  Row(A.Code.Returns, "returns, not checked");
  for (const Unguarded &U : A.UnguardedTransfers)
    if (U.Excuse)
      outs() << A.B.place(U.Address) << ": unguarded " << U.Kind << ": "
             << U.Excuse->Reason << "\n";

  if (A.Problems.empty()) {
    outs() << "every indirect call and jump is accounted for\n";
    return 0;
  }
  outs().flush();
  for (const std::string &Problem : A.Problems)
    errs() << Args[0] + ": error: " + Problem + "\n";
  A.B.refuse("verification failed with " + Twine(A.Problems.size()) +
             (A.Problems.size() == 1 ? " problem" : " problems"));
}
