//===- Keys.cpp - Movable code keeps its return addresses encrypted -------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Each movable function starts by encrypting its return address, and leaves
// only by decrypting it and returning. Nothing else reads the key, and the
// register that held it is overwritten at once. As in Guards.cpp, the forms are
// spelt out apart from the code that emits them.

#include "verify/Audit.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace cfi::verify {

constexpr StringLiteral LoadKey = "\x4c\x8b\x1d", // movq key(%rip), %r11
    XorReturnAddress = "\x4c\x31\x1c\x24",        // xorq %r11, (%rsp)
    Clear = "\x45\x31\xdb",                       // xorl %r11d, %r11d
    Ret = "\xc3";
constexpr uint64_t LoadSize = LoadKey.size() + sizeof(int32_t),
                   CipherSize = LoadSize + XorReturnAddress.size();

void Audit::checkKeys() {
  const Section *Text = B.sectionNamed(RERAND_TEXT_SECTION),
                *Got = B.sectionNamed(RERAND_LOCAL_GOT_SECTION),
                *Image = B.sectionNamed(RERAND_IMAGE_SECTION);
  if (!Text || !Got || !Image)
    return;
  uint64_t Key = Got->Start;
  bool Keyed = B.read<uint32_t>(Image->Start + offsetof(rerand_image, ri_keyed))
                   .value_or(0);
  auto Has = [&](uint64_t At, StringRef Bytes) {
    return toStringRef(B.bytes(At, Bytes.size())) == Bytes;
  };
  auto BodyAt = [&](uint64_t At) -> const Symbol * {
    const Symbol *S = Text->contains(At) ? B.owner(At) : nullptr;
    return S && S->Name.ends_with(RERAND_BODY_SUFFIX) ? S : nullptr;
  };

  // The loads of the key that are accounted for, and the places past them.
  DenseSet<uint64_t> Loads, Inside;
  auto Cipher = [&](uint64_t At) {
    if (!Code.sizeAt(At) || !Has(At, LoadKey) ||
        !Has(At + LoadSize, XorReturnAddress) ||
        At + LoadSize + *B.read<int32_t>(At + LoadKey.size()) != Key)
      return false;
    Loads.insert(At);
    Inside.insert(At + LoadSize);
    Inside.insert(At + CipherSize);
    return true;
  };

  if (Keyed) {
    if (!B.isReadOnly(Key, sizeof(uint64_t)))
      problem(Key, "the key is writable");
    for (const Symbol &S : B.symbols())
      if (&S == BodyAt(S.Start) &&
          !(Cipher(S.Start) && Has(S.Start + CipherSize, Clear)))
        problem(S.Start,
                "does not encrypt its return address and clear the key");

    size_t Entries = Loads.size();

    // A check starts by loading the return address into %r11.
    for (uint64_t At : concat<const uint64_t>(Code.Returns, Code.Indirect)) {
      bool IsCheck = Checked.contains(At);
      if (!BodyAt(At) || !(IsCheck || Has(At, Ret)))
        continue;
      uint64_t Start = IsCheck ? guardAround(At)->Start : At - Clear.size();
      bool Clears = IsCheck ? D.at(Start).reg(0) == "R11" : Has(Start, Clear);
      if (!Clears || !Cipher(Start - CipherSize))
        problem(At, "does not decrypt its return address and clear the key");
      if (!IsCheck)
        Inside.insert(At);
    }

    EncryptedReturns = Loads.size() - Entries;

    for (Edge E : concat<const Edge>(Code.Branches, TableBranches))
      if (const Symbol *From = BodyAt(E.From);
          From && !E.Calls && (!From->contains(E.To) || E.To == From->Start))
        problem(E.From, "jumps to " + B.place(E.To) +
                            " with its return address encrypted");
      else if (Inside.contains(E.To))
        problem(E.From, "branch to " + B.place(E.To) + " skips the key");
  }

  // Decoding everything again would double the time that verify takes.
  for (uint64_t At = 0; At + sizeof(int32_t) <= Text->Bytes.size(); ++At) {
    uint64_t End = Text->Start + At + sizeof(int32_t);
    if (End + int32_t(support::endian::read32le(&Text->Bytes[At])) != Key)
      continue;
    for (uint64_t Start : Code.endingAt(End))
      if (!Loads.contains(Start) && is_contained(D.at(Start).constants(), Key))
        problem(Start, Keyed ? "reads the key"
                             : "reads the key, which the image says is unused");
  }
}

} // namespace cfi::verify
