//===- Text.cpp - The report for a terminal -------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "report/Figures.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace cfi::verify;

namespace cfi::report {

constexpr size_t SetsShown = 15;
constexpr size_t MembersShown = 8;
constexpr size_t LineWidth = 79;

static std::string counted(uint64_t Count, StringRef Noun) {
  return formatv("{0:N} {1}{2}", Count, Noun, Count == 1 ? "" : "s");
}

static void printHead(StringRef Title, raw_ostream &OS) {
  OS << formatv("\n{0,-30}{1,9}{2,9}{3,9}{4,13}\n", Title, "mean", "median",
                "largest", "10 or fewer");
}

static void printRow(StringRef Name, const Distribution &D, raw_ostream &OS) {
  OS << formatv("  {0,-28}{1,9:F2}{2,9:N}{3,9:N}{4,13:P1}\n", Name, D.mean(),
                D.median(), D.max(), D.shareAtMost(10));
}

static void printReturns(const Figures &F, raw_ostream &OS) {
  const ReturnTally *Last = &*F.Returns;
  if (!Last->Targets.sites())
    return;
  printHead("Targets per return", OS);
  printRow(F.A.Policy.Kind == CFI_IMAGE_MODULE ? "within this module"
                                               : "this policy",
           Last->Targets, OS);
  if (F.Loaded) {
    Last = &*F.Loaded->Returns;
    printRow("all, with the modules", Last->Targets, OS);
  }
  if (Last->ToOutside)
    OS << "Places in code without checks are not counted; "
       << counted(Last->ToOutside, "return") << " may go there.\n";
  OS << "\nReturns, by their share of all targets allowed\n"
     << formatv("{0,7}{1,9}{2,9}  {3}\n", "share", "returns", "targets",
                "name");
  for (const Returner &R : ArrayRef(Last->Widest).take_front(SetsShown))
    OS << formatv("{0,7:P1}{1,9:N}{2,9:N}  {3}\n", R.Share, R.Returns,
                  R.Targets, R.Name);
}

static void printTargets(const Tally &F, StringRef Title, raw_ostream &OS) {
  if (!F.Calls.Policy.sites())
    return;
  auto Row = [&](StringRef Name, const Distribution &D) {
    printRow(Name, D, OS);
  };
  printHead(Title, OS);
  Row("this policy", F.Calls.Policy);
  Row("matching by C type", F.Calls.Signatures);
  if (F.SourceCalls && F.SourceCalls->Sites != F.Calls.Sites) {
    OS << "Counting inlined copies once ("
       << counted(F.SourceCalls->Sites, "site") << ")\n";
    Row("this policy", F.SourceCalls->Policy);
    Row("matching by C type", F.SourceCalls->Signatures);
  }
}

static void printMembers(ArrayRef<std::string> Names, raw_ostream &OS) {
  const std::string Margin(35, ' ');
  std::string Line = Margin;
  for (const std::string &Name : Names) {
    if (Line != Margin && Line.size() + Name.size() >= LineWidth)
      OS << std::exchange(Line, Margin) << "\n";
    Line += " " + Name;
  }
  if (Line != Margin)
    OS << Line << "\n";
}

static void printFamilies(const Tally &F, raw_ostream &OS) {
  if (F.Families.empty())
    return;
  OS << "\nSets divided by receiver, taken together\n"
     << formatv("{0,7}{1,7}{2,9}{3,9}  {4}\n", "share", "sites", "targets",
                "sets", "name");
  for (const Family &Each : ArrayRef(F.Families).take_front(SetsShown))
    OS << formatv("{0,7:P1}{1,7:N}{2,9:N}{3,9:N}  {4}\n", Each.Share,
                  Each.Sites, Each.Targets, Each.Sets, Each.Name);
}

static void printSets(const Tally &F, raw_ostream &OS) {
  if (F.Sets.empty())
    return;
  bool HasTargets = F.Calls.Policy.sites();
  if (HasTargets)
    OS << "\nSets, by their share of all targets allowed\n"
       << formatv("{0,7}{1,7}{2,9}{3,9}  {4}\n", "share", "sites", "targets",
                  "by type", "name");
  else
    OS << formatv("\n{0,9}  {1}\n", "sites", "set");
  for (const SetUse &Use : ArrayRef(F.Sets).take_front(SetsShown)) {
    if (!HasTargets) {
      OS << formatv("{0,9:N}  {1}\n", Use.Sites.size(), Use.Name);
      continue;
    }
    OS << formatv("{0,7:P1}{1,7:N}{2,9:N}{3,9:N}  {4}{5}\n", Use.Share,
                  Use.Sites.size(), Use.Targets.size(), Use.SignatureTargets,
                  Use.Name, Use.Foreign ? " (and other shared objects)" : "");
    if (Use.Targets.size() <= MembersShown)
      printMembers(Use.Targets, OS);
  }
  if (F.Sets.size() > SetsShown)
    OS << "  and " << counted(F.Sets.size() - SetsShown, "more set")
       << "; --json and --html list them all\n";
  if (HasTargets)
    printFamilies(F, OS);
}

static void printLoaded(const WithModules &M, raw_ostream &OS) {
  const Comparison &Calls = M.AllSites.Calls;
  OS << "\nWith " << counted(M.Modules, "module")
     << " loaded: " << counted(Calls.Sites, "site") << " in "
     << counted(M.AllSites.Sets.size(), "set")
     << formatv(", {0:N} with no target\n", Calls.Sites - Calls.Policy.sites());
  auto Note = [&](ArrayRef<std::string> Paths, StringRef What) {
    if (Paths.empty())
      return;
    OS << "  " << What << ": " << Paths[0];
    if (Paths.size() > 1)
      OS << formatv(" and {0:N} more", Paths.size() - 1);
    OS << "\n";
  };
  Note(M.BuiltIn, "left out, since the kernel has it compiled in");
  Note(M.Untyped, "counts by C type are too low, for want of a debug file");
  Note(M.Unverified, "fails 'cfi-tables verify'");
  printTargets(M.KernelSites, "At the kernel's sites", OS);
  printTargets(M.AllSites, "At all sites", OS);
  printSets(M.AllSites, OS);
}

void printText(const Figures &F, raw_ostream &OS) {
  const Audit &A = F.A;
  auto Row = [&](uint64_t Count, StringRef What) {
    OS << formatv("{0,9:N}  {1}\n", Count, What);
  };
  OS << A.B.path() << ": " << A.Policy.kindName() << " with "
     << counted(F.Calls.Sites, "indirect call site") << " in "
     << counted(F.Sets.size(), "set") << "\n";
  if (A.Policy.Kind == CFI_IMAGE_MODULE) {
    OS << "A module's tables are empty until the kernel loads it.\n";
  } else {
    Row(F.Calls.Policy.sitesWith(1), "sites with a single target");
    Row(F.Calls.Sites - F.Calls.Policy.sites(), "sites with no target");
  }
  if (A.Policy.Kind == CFI_IMAGE_PROGRAM)
    Row(F.ForeignSets, "sets that also admit code in other shared objects");
  Row(A.SwitchJumps, "bounded switch jumps");
  if (F.Returns) {
    Row(F.Returns->Sites, "checked returns");
    Row(F.Returns->Sites - F.Returns->Targets.sites(),
        "of them with no target");
  } else {
    Row(A.Code.Returns.size(), "returns, not enforced");
  }

  printTargets(F, "Targets per call site", OS);
  if (F.Loaded)
    printLoaded(*F.Loaded, OS);
  else
    printSets(F, OS);
  if (F.Returns)
    printReturns(F, OS);
  if (!A.UnguardedTransfers.empty())
    OS << "\nUnguarded\n";
  for (const Unguarded &U : A.UnguardedTransfers)
    OS << "  " << U.Kind << " at " << A.B.place(U.Address) << ": "
       << reasonFor(U) << "\n";
  if (!A.Problems.empty())
    OS << "\nThis binary fails 'cfi-tables verify', with "
       << counted(A.Problems.size(), "problem") << ".\n";
}

} // namespace cfi::report
