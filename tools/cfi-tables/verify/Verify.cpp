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

  auto Count = [&](bool Returns, bool Excused) {
    return count_if(A.UnguardedTransfers, [&](const Unguarded &U) {
      return !U.isPrivileged() && U.isReturn() == Returns &&
             bool(U.Excuse) == Excused;
    });
  };
  auto Row = [](uint64_t Count, const Twine &What) {
    outs() << formatv("{0,9:N}  {1}\n", Count, What);
  };
  outs() << formatv("{0}: {1}, {2:N} instructions\n", Args[0],
                    A.Policy.kindName(), A.Code.Instructions);
  Row(A.Sites.size(), formatv("call sites, through the thunks of {0:N} sets",
                              A.Policy.Sets.size()));
  Row(A.Code.Indirect.size() - A.ReturnJumps, "indirect calls and jumps:");
  Row(A.CheckedJumps, "  checked against a set");
  Row(A.SwitchJumps, "  bounded switch jumps");
  Row(A.SlotTransfers, "  through a read-only slot");
  if (A.MovableEntries)
    Row(A.MovableEntries, "  from a wrapper into movable text");
  Row(Count(false, true), "  unguarded, with a reason");
  Row(Count(false, false), "  not accounted for");
  if (A.Policy.Returns) {
    size_t Returns =
               A.Code.Returns.size() + A.ReturnJumps - A.Returns.EarlyExits,
           Checks = A.Returns.Checks.size();
    Row(Returns, "returns:");
    Row(Checks,
        formatv("  checked, against {0:N} markers and {1:N} pairs",
                A.Returns.Markers.size(), A.Returns.Allowed.all().size()));
    Row(Returns - Checks - Count(true, true) - Count(true, false),
        "  from the search for a pair");
    Row(Count(true, true), "  unguarded, with a reason");
    Row(Count(true, false), "  not accounted for");
  } else {
    Row(A.Code.Returns.size(), "returns, not checked");
  }
  if (size_t Retpolines = count_if(A.Code.Indirect, [&](uint64_t Address) {
        return A.D.at(Address).IsRetpoline;
      }))
    Row(Retpolines,
        formatv("retpolines, and {0:N} plain indirect calls and jumps",
                A.Code.Indirect.size() - Retpolines));
  if (A.EncryptedReturns)
    Row(A.EncryptedReturns, "returns from movable code decrypt their address");
  if (A.GuardedPrivileged) {
    Row(A.Code.Privileged.size(),
        "uses of lgdt, lidt, wrmsr, iret and sysret:");
    Row(*A.GuardedPrivileged, "  guarded");
  }
  // Whole objects without checks would bury the rest; report lists them.
  std::map<StringRef, size_t> Wholesale;
  for (const Unguarded &U : A.UnguardedTransfers)
    if (U.Excuse && U.Excuse->Symbol.empty())
      ++Wholesale[U.Excuse->Reason];
    else if (U.Excuse)
      outs() << A.B.place(U.Address) << ": unguarded " << U.Kind << ": "
             << U.Excuse->Reason << "\n";
  for (auto [Reason, Number] : Wholesale)
    outs() << formatv("{0:N} unguarded {1}\n", Number, Reason);
  for (const std::string &Rule : A.Returns.Stated)
    outs() << "taken on trust, as a rule: " << Rule << "\n";

  A.require(Args[0]);
  outs() << "every indirect call and jump is accounted for\n";
  if (A.Policy.Returns)
    outs() << "every return is accounted for\n";
  return 0;
}
