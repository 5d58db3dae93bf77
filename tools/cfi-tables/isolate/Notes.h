//===- Notes.h - What an isolated unit tells the link ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A unit cannot tell the kernel's functions from those of its module's other
// units. So it lists what it does with each, in a section of lines:
//
//   KIND <tab> SYMBOL <tab> TEXT

#ifndef CFI_ISOLATE_NOTES_H
#define CFI_ISOLATE_NOTES_H

namespace cfi::isolate {

constexpr char NotesSection[] = ".lxfi.notes";

enum class Note : char {
  Unit = 'u',     ///< The object is isolated.
  Denied = 'd',   ///< Uses it without a contract; the text is a draft of one.
  Contract = 'c', ///< Has a contract; the text is its place.
  Import = 'i', ///< Calls it as the kernel's; the text is its contract's place.
  Gate = 'g',   ///< Defines it as an entry, named by the text.
  Unsafe = 'x', ///< Cannot be isolated; the text says why, and what to add.
};

} // namespace cfi::isolate

#endif
