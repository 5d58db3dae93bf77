//===- Retpoline.h - Indirect transfers that are not predicted ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// In a kernel or module that is compiled with -mretpoline, these take the place
// of the jump or call that ends a guard. Each is written out where it is used,
// since a shared one would be a way past every guard.

#ifndef CFI_REWRITE_RETPOLINE_H
#define CFI_REWRITE_RETPOLINE_H

#include <string>

namespace cfi {

/// Defined by each such unit, for the link to see.
constexpr char RetpolineSymbol[] = "__cfi_retpoline";

/// In place of "jmp *%r10" or "jmp *%r11", by the register's number.
inline std::string retpolineJump(unsigned Register) {
  return std::string("\xe8\x07\0\0\0", 5) + //    call 2f
         "\xf3\x90\x0f\xae\xe8\xeb\xf9"     // 1: pause; lfence; jmp 1b
         "\x4c\x89" +                       // 2: movq %rN, (%rsp)
         char(Register % 8 << 3 | 4) +
         "\x24\xc3"; //    ret
}

/// In place of "call *%r11": jmp 3f; 0: the above; 3: call 0b.
inline std::string retpolineCall() {
  return "\xeb\x11" + retpolineJump(11) + "\xe8\xea\xff\xff\xff";
}

} // namespace cfi

#endif
