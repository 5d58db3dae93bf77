//===- JSON.cpp - The report for scripts, and for the HTML page -----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "report/Figures.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace cfi::verify;

namespace cfi::report {

static void fraction(json::OStream &J, const Twine &Key, double Value) {
  J.attributeBegin(Key.str());
  J.rawValue([&](raw_ostream &OS) { OS << format("%.6f", Value); });
  J.attributeEnd();
}

static void print(json::OStream &J, StringRef Prefix, const Distribution &D) {
  fraction(J, Prefix + "mean_targets", D.mean());
  J.attribute((Prefix + "median_targets").str(), D.median());
  J.attribute((Prefix + "max_targets").str(), D.max());
  fraction(J, Prefix + "share_at_most_10", D.shareAtMost(10));
}

static void print(json::OStream &J, const Comparison &C) {
  J.attribute("sites", C.Sites);
  print(J, "", C.Policy);
  J.attribute("single_target", C.Policy.sitesWith(1));
  J.attribute("no_target", C.Sites - C.Policy.sites());
  print(J, "signature_", C.Signatures);
}

static void print(json::OStream &J, const SetUse &Use) {
  J.attribute("name", Use.Name);
  J.attribute("sites", Use.Sites.size());
  J.attribute("targets", Use.Targets.size());
  J.attribute("signature_targets", Use.SignatureTargets);
  fraction(J, "share", Use.Share);
  J.attribute("foreign", Use.Foreign);
  J.attribute("target_names", Use.Targets);
  J.attributeArray("callers", [&] {
    for (const Site &S : Use.Sites)
      J.object([&] {
        J.attribute("place", S.Place);
        if (!S.Module.empty())
          J.attribute("module", S.Module);
        if (S.Source)
          J.attribute("source",
                      S.Source->File + ":" + std::to_string(S.Source->Line));
      });
  });
}

static void printCalls(json::OStream &J, const Tally &T) {
  J.attributeObject("calls", [&] { print(J, T.Calls); });
  if (T.SourceCalls)
    J.attributeObject("source_calls", [&] { print(J, *T.SourceCalls); });
  else
    J.attribute("source_calls", nullptr);
}

static void printFamilies(json::OStream &J, const Tally &T) {
  J.attributeArray("families", [&] {
    for (const Family &F : T.Families)
      J.object([&] {
        J.attribute("name", F.Name);
        J.attribute("sets", F.Sets);
        J.attribute("sites", F.Sites);
        J.attribute("targets", F.Targets);
        fraction(J, "share", F.Share);
      });
  });
}

static void printSets(json::OStream &J, const Tally &T) {
  printFamilies(J, T);
  J.attributeArray("sets", [&] {
    for (const SetUse &Use : T.Sets)
      J.object([&] { print(J, Use); });
  });
}

static void print(json::OStream &J, const ReturnTally &T) {
  constexpr size_t WidestListed = 200;
  J.attribute("enforced", true);
  J.attribute("sites", T.Sites);
  print(J, "", T.Targets);
  J.attribute("single_target", T.Targets.sitesWith(1));
  J.attribute("no_target", T.Sites - T.Targets.sites());
  J.attribute("to_outside", T.ToOutside);
  J.attributeArray("widest", [&] {
    for (const Returner &R : ArrayRef(T.Widest).take_front(WidestListed))
      J.object([&] {
        J.attribute("name", R.Name);
        J.attribute("sites", R.Returns);
        J.attribute("targets", R.Targets);
        fraction(J, "share", R.Share);
      });
  });
}

static void print(json::OStream &J, const WithModules &M) {
  J.attribute("modules", M.Modules);
  J.attribute("built_in", M.BuiltIn);
  J.attribute("unverified", M.Unverified);
  J.attribute("untyped", M.Untyped);
  if (M.Returns)
    J.attributeObject("returns", [&] { print(J, *M.Returns); });
  J.attributeObject("kernel_sites", [&] {
    printCalls(J, M.KernelSites);
    printFamilies(J, M.KernelSites);
  });
  J.attributeObject("all_sites", [&] {
    printCalls(J, M.AllSites);
    printSets(J, M.AllSites);
  });
}

void printJSON(const Figures &F, raw_ostream &OS, unsigned Indent) {
  const Audit &A = F.A;
  json::OStream J(OS, Indent);
  J.object([&] {
    J.attribute("binary", printable(A.B.path()));
    J.attribute("kind", A.Policy.kindName());
    J.attribute("verified", A.Problems.empty());
    J.attribute("tables_filled_at_load", A.Policy.Kind == CFI_IMAGE_MODULE);
    printCalls(J, F);
    J.attributeObject("returns", [&] {
      if (F.Returns)
        return print(J, *F.Returns);
      J.attribute("enforced", false);
      J.attribute("sites", A.Code.Returns.size());
      for (StringRef Key : {"mean_targets", "median_targets", "max_targets",
                            "share_at_most_10"})
        J.attribute(Key, nullptr);
    });
    J.attribute("switch_jumps", A.SwitchJumps);
    J.attribute("slot_transfers", A.SlotTransfers);
    J.attribute("foreign_sets", F.ForeignSets);
    J.attributeArray("unguarded", [&] {
      for (const Unguarded &U : A.UnguardedTransfers)
        J.object([&] {
          J.attribute("symbol", nameAt(A.B, U.Address));
          J.attribute("kind", U.Kind);
          J.attribute("reason", reasonFor(U));
          J.attribute("place", A.B.place(U.Address));
        });
    });
    printSets(J, F);
    if (F.Loaded)
      J.attributeObject("with_modules", [&] { print(J, *F.Loaded); });
  });
  OS << "\n";
}

} // namespace cfi::report
