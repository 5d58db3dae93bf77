//===- parsers.cpp - Fuzzes the readers of facts, rules and annotations ---===//
// SPDX-License-Identifier: BSD-2-Clause
//
// usage: parsers --facts|--rules|--annotations [LIBFUZZER-OPTION...]
//
// Each input must be read, or refused in a message that starts with its place.
// Files are written in the current directory.

#include "facts/Facts.h"
#include "facts/Rules.h"
#include "isolate/Translate.h"
#include "support/Diagnostics.h"

#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <fstream>

using namespace llvm;
using namespace cfi;

namespace {
struct Refusal {
  std::string Message;
};
} // namespace

static const std::string Input = "input";
static void (*Reader)(StringRef);
static unsigned long Accepted, Refused;

void cfi::fatal(const Twine &Message) { throw Refusal{Message.str()}; }
void *cfi_flow_alloc(size_t Size) { return calloc(1, Size); }
void cfi_flow_free(void *Memory) { free(Memory); }

static void require(bool Holds, const Twine &Problem) {
  if (!Holds)
    report_fatal_error(Problem);
}

static void save(StringRef Text) {
  // Truncating a file makes some file systems write it out.
  std::remove(Input.c_str());
  std::ofstream(Input) << std::string_view(Text);
}

static void readFacts(StringRef Section) {
  Facts First, Second;
  First.merge(Section, Input);
  First.print(nulls());

  cfi_flow *Flow = cfi_flow_create(nullptr);
  for (const Fact &F : First.Flows)
    cfi_flow_add(Flow, &F.Flow, 1);
  cfi_flow_solve(Flow);
  cfi_flow_destroy(Flow);

  std::string Written = First.serialize();
  Second.merge(Written, "what was written");
  require(Second.serialize() == Written, "facts changed on their way through");
}

static void readRules(StringRef Text) {
  save(Text);
  Rules::read(Input);
}

static void readAnnotations(StringRef Text) {
  save(Text);
  isolate::Contracts All(Input);
  std::vector<const isolate::Contract *> Needed;
  for (const isolate::Contract &C : All.All)
    Needed.push_back(&C);
  isolate::translate(All, Needed);
}

static void checkPlace(StringRef Message, StringRef Text) {
  StringRef Rest = Message;
  size_t Line = 0, Lines = Text.count('\n') + Text.count('\r') + 1;
  require(Rest.consume_front(Input + ":") &&
              (Reader == readFacts ||
               (!Rest.consumeInteger(10, Line) && Line >= 1 && Line <= Lines)),
          "this names no place in the input: " + Message);
}

extern "C" int LLVMFuzzerInitialize(int *Count, char ***Words) {
  StringRef Name = *Count > 1 ? (*Words)[1] : "";
  Reader = Name == "--facts"         ? readFacts
           : Name == "--rules"       ? readRules
           : Name == "--annotations" ? readAnnotations
                                     : nullptr;
  require(Reader, "name a reader first");
  atexit([] { printf("%lu accepted, %lu refused\n", Accepted, Refused); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  StringRef Text(reinterpret_cast<const char *>(Data), Size);
  try {
    Reader(Text);
    ++Accepted;
  } catch (const Refusal &R) {
    checkPlace(R.Message, Text);
    ++Refused;
  }
  return 0;
}
