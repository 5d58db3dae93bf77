//===- ReturnChecks.cpp - Each return ends a check, or is listed ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// As in Guards.cpp, the forms are spelt out apart from the code that emits
// them.

#include "verify/Returns.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

#include <set>

using namespace llvm;
using namespace llvm::support::endian;

namespace cfi::verify {

namespace {

/// Bytes in hexadecimal, where L is a byte of the likeliest label, O of the
/// check's own, and S of the distance to the search.
struct Form {
  StringLiteral Search, Spelling;
};

/// A form, taken apart.
struct Pattern {
  explicit Pattern(const Form &F);
  bool matches(ArrayRef<uint8_t> Code) const;

  StringRef Search;
  /// Negative where any byte will do.
  std::vector<int> Bytes;
  std::optional<size_t> Likeliest, Own, Distance;
};

} // namespace

// movabsq $-likeliest, %r10; addq 2(%r11), %r10; jne, by the byte that follows
#define GUESS " 49ba LLLLLLLL 4d035302 75"
// movabsq $-own, %r10; call search
#define SEARCH " 49ba OOOOOOOO e8 SSSS "
// call 2f; 1: pause; lfence; jmp 1b; 2: movq %r11, (%rsp); ret
#define RETPOLINE " e807000000 f390 0faee8 ebf9 4c891c24 c3"

constexpr Form Forms[] = {
    // movq (%rsp), %r11; ...; ret
    {ReturnSearch, "4c8b1c24" GUESS "01 c3" SEARCH "c3"},
    // popq %r11; ...; jmp *%r11
    {JumpSearch, "415b" GUESS "03 41ffe3" SEARCH "41ffe3"},
    {JumpSearch, "415b" GUESS "11" RETPOLINE SEARCH RETPOLINE},
    // pushq %r10; movq 8(%rsp), %r11; ...; popq %r10; ret
    {ReturnSearch, "4152 4c8b5c2408" GUESS "03 415a c3" SEARCH "415a c3"},
    // pushfq; pushq %r10; pushq %r11; movq 24(%rsp), %r11; ...; the pops; ret
    {ReturnSearch, "9c 4152 4153 4c8b5c2418" SEARCH "415b 415a 9d c3"},
};

Pattern::Pattern(const Form &F) : Search(F.Search) {
  for (const char *C = F.Spelling.begin(); C != F.Spelling.end(); ++C) {
    if (isHexDigit(*C)) {
      Bytes.push_back(hexFromNibbles(C[0], C[1]));
      ++C;
    } else if (*C != ' ') {
      auto &Field = *C == 'L' ? Likeliest : *C == 'O' ? Own : Distance;
      Field = Field.value_or(Bytes.size());
      Bytes.push_back(-1);
    }
  }
}

bool Pattern::matches(ArrayRef<uint8_t> Code) const {
  return std::equal(
      Bytes.begin(), Bytes.end(), Code.begin(), Code.end(),
      [](int Wanted, uint8_t Found) { return Wanted < 0 || Wanted == Found; });
}

/// A module has no pairs. The loader makes one of each lead, and of each target
/// that the module's own facts put in a set, whatever else is loaded.
bool ReturnAudit::isPaired(uint64_t Own, uint64_t Label) {
  if (A.Policy.Kind != CFI_IMAGE_MODULE)
    return Out.Allowed.has(Own, Label);
  if (Leads.has(Label, Own))
    return true;
  if (!Alone) {
    const cfi_image &Header = A.Policy.Header;
    for (const cfi_fact &F : B.readArray(Header.ci_facts, Header.ci_nfacts))
      if (F.cf_kind <= CFI_FACT_STORE)
        Flows.push_back({F, {}});
    Alone.emplace(Flows, cfi_graph{});
  }
  return Alone->passesForSet(Label, Own) &&
         any_of(A.Policy.Targets, [&](auto &T) { return T.ct_id == Own; });
}

/// \p Last is a return or an indirect jump, which may end a check.
void ReturnAudit::matchCheck(uint64_t Last) {
  static const std::vector<Pattern> Patterns(std::begin(Forms),
                                             std::end(Forms));
  uint64_t End = Last + A.Code.sizeAt(Last);
  for (const Pattern &P : Patterns) {
    Guard G;
    G.Size = P.Bytes.size();
    G.Start = End - G.Size;
    ArrayRef<uint8_t> Code = B.bytes(G.Start, G.Size);
    if (!P.matches(Code) || !A.Code.sizeAt(G.Start))
      continue;

    uint64_t Call = G.Start + *P.Distance - 1;
    uint64_t Callee =
        A.pastStub(Call + 5 + int32_t(read32le(&Code[*P.Distance])));
    uint64_t Own = -read64le(&Code[*P.Own]);
    uint64_t Likeliest = P.Likeliest ? -read64le(&Code[*P.Likeliest]) : Own;
    if (!A.Match.isRoutine(Callee, P.Search))
      A.problem(G.Start,
                "the check calls " + B.place(Callee) + ", not " + P.Search);
    if (Likeliest != Own && !isPaired(Own, Likeliest))
      A.problem(G.Start, "the check first tries the label " + hex(Likeliest) +
                             ", which no pair gives it");
    G.Transfers = {Last};
    G.OwnBranches = {Call};
    if (P.Likeliest) {
      // A right guess leaves by a copy of the last instruction.
      G.OwnBranches.push_back(G.Start + *P.Likeliest + 12);
      G.Transfers.push_back(G.Start + *P.Own - 2 - (End - Last));
      ++Out.EarlyExits;
    }
    A.addGuard(std::move(G), "check");
    Out.Checks.push_back({Last, Own});
    return;
  }
}

void ReturnAudit::checkTable() {
  auto Fail = [&](const Twine &Text) {
    A.Problems.push_back(("pairs: " + Text).str());
  };
  auto IsConstant = [&](Range R) {
    return !R.Size || B.isReadOnly(R.Start, R.Size);
  };
  if (!IsConstant(Policy.Record))
    Fail("the pointer to their table is writable");
  if (!IsConstant(Policy.LeadArray))
    Fail("their leads are writable");
  if (!IsConstant(Policy.Granules))
    Fail("the map of checked code is writable");
  if (A.Policy.Kind == CFI_IMAGE_MODULE)
    return;

  Range Table = Policy.Table;
  if (!Table.Size || Table.contains(Policy.Record.Start) ||
      Table.contains(Policy.LeadArray.Start) ||
      Table.contains(Policy.Granules.Start))
    return Fail("mask " + hex(Policy.Mask) + " does not describe a table at " +
                B.place(Table.Start));
  if (!IsConstant({Table.Start - 8, Table.Size + 8}))
    Fail("their table is writable");
  if (all_of(Policy.Pairs, [](cfi_pair P) { return P.cp_check; }))
    Fail("their table has no empty slot to end a search");
  for (cfi_pair P : Policy.Pairs)
    if (P.cp_check)
      Out.Allowed.add(-P.cp_check, P.cp_site);
  Out.Allowed.seal();
}

void ReturnAudit::findChecks() {
  for (cfi_lead L : Policy.Leads)
    Leads.add(L.cl_from, L.cl_to);
  Leads.seal();
  checkTable();
  for (uint64_t Address :
       concat<const uint64_t>(A.Code.Returns, A.Code.Indirect))
    matchCheck(Address);
}

/// The marker at an address, with no callee yet.
static std::optional<Marker> markerAt(const Binary &B, uint64_t Address) {
  constexpr uint16_t JumpOverTen = 0x0aeb, MoveToR11 = 0xbb49;
  uint64_t Move = Address + (B.read<uint16_t>(Address) == JumpOverTen ? 2 : 0);
  std::optional<uint64_t> Label = B.read<uint64_t>(Move + 2);
  if (!Label || B.read<uint16_t>(Move) != MoveToR11)
    return std::nullopt;
  return Marker{Address, Move + 2, *Label, 0};
}

void ReturnAudit::findMarkers() {
  for (Edge Call : A.Code.Calls)
    if (auto M = markerAt(B, Call.From + A.Code.sizeAt(Call.From))) {
      if (!Call.To) {
        Instruction I = A.D.at(Call.From);
        std::optional<Guard> Entry = A.Match.movableEntry(I);
        Call.To = Entry && Entry->Problem.empty()
                      ? Entry->Cases.front()
                      : A.Match.destination(I).value_or(0);
      }
      M->Callee = Graph->vertexOf(Call.To);
      Out.Markers.push_back(*M);
    }
  if (A.Policy.Kind != CFI_IMAGE_PROGRAM)
    findLandings();
  sort(Out.Markers,
       [](const Marker &X, const Marker &Y) { return X.Address < Y.Address; });
  for (const Marker &M : Out.Markers)
    MarkersIn.add(Graph->regionOf(M.Address).Start, M.Address);
  MarkersIn.seal();
}

/// A returns-to rule puts the marker of one assembly routine at another's name.
void ReturnAudit::findLandings() {
  for (const Symbol &S : B.symbols()) {
    std::optional<Marker> M = markerAt(B, S.Start);
    if (!M || &S != B.symbolsAt(S.Start).begin() || Graph->hasPrefix(S.Start) ||
        any_of(Out.Markers,
               [&](const Marker &Known) { return Known.Address == S.Start; }))
      continue;
    if (auto From = Named[M->Label];
        hasSingleElement(From) && !Graph->hasPrefix(*From.begin())) {
      M->Callee = *From.begin();
      Out.Markers.push_back(*M);
      Out.Stated.push_back(B.place(M->Callee) + " returns to " +
                           B.place(S.Start));
    }
  }
}

/// Whether the address is in a program's code that we did not compile. The map
/// alone does not decide, or it could excuse a function that lost its check.
bool ReturnAudit::isPlain(uint64_t Address) const {
  Range Region = Graph->regionOf(Address);
  if (A.Policy.Kind != CFI_IMAGE_PROGRAM || ChecksIn.has(Region.Start) ||
      MarkersIn.has(Region.Start) || !B.sectionAt(Address))
    return false;
  for (uint64_t At = Region.Start; At < Region.end(); ++At)
    if (Policy.isChecked(At))
      return false;
  return true;
}

void ReturnAudit::checkOtherReturns() {
  static const Exception Plain{"", "in code that cfi-tables did not compile"};
  for (uint64_t Address : A.Code.Returns)
    if (!A.Checked.contains(Address))
      A.unguarded(A.D.at(Address), "", isPlain(Address) ? &Plain : nullptr);
}

/// A function that is lent to a library may return to any unmarked granule.
void ReturnAudit::checkGranules() {
  for (const Symbol &S : B.symbols()) {
    if (!ChecksIn.has(S.Start))
      continue;
    for (uint64_t At = alignTo(S.Start, CFI_CHECKED_GRANULE);
         S.contains(At, CFI_CHECKED_GRANULE); At += CFI_CHECKED_GRANULE)
      if (!Policy.isChecked(At)) {
        A.problem(At, "the map of checked code leaves this out");
        break;
      }
  }
}

/// A check looks only at the label, so a copy of one is as good as a marker.
void ReturnAudit::findStrayLabels() {
  std::vector<uint64_t> Labels;
  for (const ReturnCheck &C : Out.Checks)
    Labels.push_back(C.Own);
  for (auto [Own, Site] : Out.Allowed.all())
    Labels.push_back(Site);
  for (auto [From, To] : Leads.all())
    Labels.push_back(From);
  for (const TargetSet &Set : A.Policy.Sets)
    Labels.push_back(Set.Node);
  sort(Labels);

  // Labels are hashes, so some of their bits make a filter.
  constexpr uint64_t FilterBits = 1 << 23;
  auto Bit = [](uint64_t Label) { return (Label >> 2) % FilterBits; };
  BitVector Filter(FilterBits);
  for (uint64_t Label : Labels)
    Filter.set(Bit(Label));

  std::set<uint64_t> Reported;
  auto Next = Out.Markers.begin();
  for (const Section &S : B.sections())
    for (size_t I = 0; S.Executable && I + 8 <= S.Bytes.size(); ++I) {
      uint64_t Word = read64le(&S.Bytes[I]), At = S.Start + I;
      if (!Filter[Bit(Word)])
        continue;
      while (Next != Out.Markers.end() && Next->LabelAt < At)
        ++Next;
      if ((Next == Out.Markers.end() || Next->LabelAt != At) &&
          binary_search(Labels, Word) && Reported.insert(Word).second)
        A.problem(At, "the label " + hex(Word) +
                          " is not in a marker that follows a call");
    }
}

void ReturnAudit::prove() {
  Graph.emplace(A);
  nameLabels();
  findMarkers();
  checkOtherReturns();
  if (A.Policy.Kind == CFI_IMAGE_PROGRAM)
    checkGranules();
  findStrayLabels();
  checkPairs();
}

} // namespace cfi::verify
