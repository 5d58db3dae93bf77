//===- Image.cpp - The policy that a binary carries -----------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "verify/Image.h"
#include "security/cfi/cfi_door.h"

using namespace llvm;

namespace cfi::verify {

static_assert(sizeof(void *) == 8 && endianness::native == endianness::little,
              "the format is read in the host's layout");

static uint64_t address(const void *Pointer) {
  return reinterpret_cast<uintptr_t>(Pointer);
}

template <typename T>
static T required(const Binary &B, std::optional<T> Value, const Twine &What) {
  if (!Value)
    B.refuse("damaged policy: " + What + " is outside the file");
  return std::move(*Value);
}

static TargetSet readSet(const Binary &B, uint64_t Address) {
  cfi_set Raw = required(B, B.read<cfi_set>(Address), "a set");
  TargetSet Set{required(B, B.string(address(Raw.cs_name)), "a set's name"),
                Address,
                Raw.cs_node,
                Raw.cs_type,
                Raw.cs_thunk,
                {address(Raw.cs_table), 0},
                Raw.cs_mask,
                (Raw.cs_flags & CFI_SET_FOREIGN) != 0,
                Raw.cs_type_targets,
                {}};
  uint64_t Size = uint64_t(Set.Mask) + sizeof(uint64_t);
  if (!isPowerOf2_64(Size))
    return Set;
  ArrayRef<uint8_t> Slots = B.bytes(Set.Table.Start, Size);
  Set.Table.Size = Slots.size();
  for (size_t I = 0; I < Slots.size(); I += sizeof(uint64_t))
    if (uint64_t Member = support::endian::read64le(&Slots[I]))
      Set.Members.push_back(Member);
  sort(Set.Members);
  Set.Members.erase(llvm::unique(Set.Members), Set.Members.end());
  return Set;
}

static ReturnPolicy readReturns(const Binary &B, uint64_t Address) {
  auto Raw = required(B, B.read<cfi_returns>(Address), "its record of returns");
  ReturnPolicy P;
  P.Record = {Address, sizeof(Raw)};
  P.Leads = B.readArray(Raw.cr_leads, Raw.cr_nleads);
  P.LeadArray = {address(Raw.cr_leads), P.Leads.size() * sizeof(cfi_lead)};
  P.Checked = B.readArray(Raw.cr_checked, Raw.cr_granules / 8);
  P.Granules = {address(Raw.cr_checked), P.Checked.size()};
  P.Base = B.base();
  P.Table.Start = address(Raw.cr_pairs);
  P.Mask = B.read<uint64_t>(P.Table.Start + CFI_PAIRS_MASK).value_or(0);
  if (uint64_t Size = P.Mask + sizeof(cfi_pair);
      isPowerOf2_64(Size) && Size > P.Mask)
    P.Table.Size = B.bytes(P.Table.Start, Size).size();
  P.Pairs = B.readArray(Raw.cr_pairs, P.Table.Size / sizeof(cfi_pair));
  return P;
}

bool ReturnPolicy::isChecked(uint64_t Address) const {
  uint64_t Granule = (Address - Base) / CFI_CHECKED_GRANULE;
  return Granule / 8 < Checked.size() &&
         (Checked[Granule / 8] >> Granule % 8 & 1);
}

const Section *Image::pointerSection(const Binary &B) {
  const Section *Whole = B.sectionNamed(CFI_IMAGE_SECTION);
  return Whole ? Whole : B.sectionNamed(CFI_MIXED_SECTION);
}

Image::Image(const Binary &B) {
  const Section *Pointers = pointerSection(B);
  if (!Pointers)
    B.refuse("not hardened: it has no " CFI_IMAGE_SECTION
             " section; link it with 'cfi-tables cc' or 'cfi-tables ld'");
  if (Pointers->Size != sizeof(uint64_t))
    B.refuse("damaged policy: " CFI_IMAGE_SECTION " must hold one pointer");
  uint64_t Address =
      required(B, B.read<uint64_t>(Pointers->Start), CFI_IMAGE_SECTION);
  uint32_t Version = required(B, B.read<uint32_t>(Address), "its header");
  if (Version != CFI_FORMAT_VERSION)
    B.refuse("the policy has format " + Twine(Version) +
             ", and this tool reads " + Twine(CFI_FORMAT_VERSION) +
             "; use the cfi-tables that built it");
  cfi_image Raw = required(B, B.read<cfi_image>(Address), "its header");
  if (Raw.ci_kind > CFI_IMAGE_MODULE ||
      (Raw.ci_kind == CFI_IMAGE_MODULE) != B.isRelocatable())
    B.refuse("damaged policy: kind " + Twine(Raw.ci_kind) +
             " does not suit this file");
  Kind = static_cast<cfi_image_kind>(Raw.ci_kind);
  Header = Raw;
  Targets = B.readArray(Raw.ci_targets, Raw.ci_ntargets);
  if (Raw.ci_returns)
    Returns = readReturns(B, address(Raw.ci_returns));

  for (uint64_t I = 0; I < Raw.ci_nsets; ++I)
    Sets.push_back(readSet(B, address(Raw.ci_sets) + I * sizeof(cfi_set)));
  for (uint64_t I = 0; I < Raw.ci_nexceptions; ++I) {
    uint64_t At = address(Raw.ci_exceptions) + I * sizeof(cfi_exception);
    cfi_exception X = required(B, B.read<cfi_exception>(At), "an exception");
    Exceptions.push_back(
        {required(B, B.string(address(X.cx_symbol)), "an exception's symbol"),
         required(B, B.string(address(X.cx_reason)), "an exception's reason")});
  }
}

StringRef Image::kindName() const {
  switch (Kind) {
  case CFI_IMAGE_PROGRAM:
    return "program";
  case CFI_IMAGE_KERNEL:
    return "kernel";
  case CFI_IMAGE_MODULE:
    return "module";
  }
  llvm_unreachable("checked when read");
}

} // namespace cfi::verify
