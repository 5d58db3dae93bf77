//===- Rules.cpp - What the analysis is told about a code base ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Rules.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/StringSaver.h"

using namespace llvm;

namespace cfi {

static void addRule(Rules &R, ArrayRef<const char *> Words,
                    const std::string &Place) {
  StringRef Verb = Words[0];
  auto Expect = [&](size_t Count, StringRef Form, bool OrMore = false) {
    if (Words.size() <= Count || (!OrMore && Words.size() > Count + 1))
      fatal(Place + ": expected '" + Verb + " " + Form + "'");
  };
  auto Number = [&](size_t Index) {
    uint8_t Value;
    if (StringRef(Words[Index]).getAsInteger(10, Value))
      fatal(Place + ": '" + Words[Index] + "' is not an argument number");
    return unsigned(Value);
  };
  auto Model = [&](decltype(Rules::Model::Kind) Kind, size_t Numbers,
                   StringRef Form) {
    Expect(Numbers + 1, Form, true);
    Rules::Model M{Kind, {}};
    for (size_t I = 1; I <= Numbers; ++I)
      M.Arguments.push_back(Number(I));
    for (const char *Name : Words.drop_front(Numbers + 1))
      R.Models[Name] = M;
  };

  if (Verb == "inert") {
    Model(Rules::Model::Inert, 0, "FUNCTION...");
  } else if (Verb == "allocator") {
    Model(Rules::Model::Allocator, 0, "FUNCTION...");
  } else if (Verb == "reallocator") {
    Model(Rules::Model::Reallocator, 1, "OLD FUNCTION...");
  } else if (Verb == "copy") {
    Model(Rules::Model::Copy, 3, "TO FROM SIZE FUNCTION...");
  } else if (Verb == "return") {
    Model(Rules::Model::Return, 1, "ARGUMENT FUNCTION...");
  } else if (Verb == "lookup") {
    Model(Rules::Model::Lookup, 1, "NAME FUNCTION...");
  } else if (Verb == "typed-words") {
    Expect(0, "");
    R.TypedWords = true;
  } else if (Verb == "split") {
    Expect(2, "STRUCT.FIELD STRUCT.KEY");
    R.Splits.push_back({Words[1], Words[2]});
  } else if (Verb == "devices") {
    Expect(2, "STRUCT.TABLE STRUCT...", true);
    R.Devices.Table = Words[1];
    R.Devices.Structs.assign(Words.begin() + 2, Words.end());
  } else if (Verb == "drivers") {
    Expect(3, "STRUCT.NAME STRUCT.METHODS STRUCT.BASES");
    std::tie(R.Devices.Name, R.Devices.Methods, R.Devices.Bases) =
        std::tie(Words[1], Words[2], Words[3]);
  } else if (Verb == "attachments") {
    Expect(2, "STRUCT.BUS STRUCT.DRIVER");
    std::tie(R.Devices.Bus, R.Devices.Driver) = std::tie(Words[1], Words[2]);
  } else if (Verb == "detached") {
    Expect(1, "DRIVER");
    R.Devices.Detached = Words[1];
  } else if (Verb == "identify") {
    Expect(1, "KEY");
    R.Devices.Identify = Words[1];
  } else if (Verb == "about-child") {
    Expect(1, "KEY...", true);
    R.Devices.AboutChild.insert(Words.begin() + 1, Words.end());
  } else if (Verb == "topology") {
    Expect(2, "ROLE FUNCTION...", true);
    static constexpr StringLiteral Roles[] = {
        "parent", "child", "children", "bus", "rearrange", "bind", "attach"};
    auto *Role = find(Roles, Words[1]);
    if (Role == std::end(Roles))
      fatal(Place + ": '" + Words[1] + "' is not one of " +
            join(ArrayRef(Roles), ", "));
    for (const char *Name : Words.drop_front(2))
      R.Devices.Roles[Name] = Rules::DeviceRules::Role(Role - Roles);
  } else if (Verb == "registry") {
    Expect(4, "FUNCTION NAME CALLBACK PREFIX*SUFFIX");
    auto [Prefix, Suffix] = StringRef(Words[4]).split('*');
    R.Registries[Words[1]] = {Number(2), Number(3), Prefix.str(), Suffix.str()};
  } else if (Verb == "flow") {
    Expect(2, "FROM TO");
    R.Flows.push_back({Place, Words[1], Words[2]});
  } else if (Verb == "interpose" || Verb == "replace" || Verb == "gate") {
    Expect(3, "FILE FUNCTION REPLACEMENT");
    R.Interpositions.push_back(
        {Place, Words[1], Words[2], Words[3],
         Verb == "interpose" ? Rules::Interposition::Interpose
         : Verb == "replace" ? Rules::Interposition::Replace
                             : Rules::Interposition::Gate});
  } else if (Verb == "inline") {
    Expect(1, "FILE [FUNCTION...]", true);
    for (const char *Name : Words.drop_front(2))
      R.Inlined.emplace_back(Words[1], Name);
  } else if (Verb == "leaf") {
    Expect(1, "FUNCTION...", true);
    R.Leaves.insert(Words.begin() + 1, Words.end());
  } else if (Verb == "writer-sets") {
    Expect(0, "");
    R.WriterSets = true;
  } else if (Verb == "unshared") {
    Expect(1, "STRUCT...", true);
    R.Unshared.insert(Words.begin() + 1, Words.end());
  } else if (Verb == "likely") {
    Expect(1, "FUNCTION...", true);
    R.Likely.insert(Words.begin() + 1, Words.end());
  } else if (Verb == "returns-to" || Verb == "returns-for") {
    Expect(2, Verb == "returns-to" ? "FUNCTION LABEL" : "FUNCTION OTHER");
    R.Resumptions.push_back({Place, Words[1], Words[2], Verb == "returns-to"});
  } else if (Verb == "unchecked") {
    Expect(2, "SYMBOL \"REASON\"");
    R.Unchecked[Words[1]] = Words[2];
  } else if (Verb == "unguarded") {
    Expect(2, "SYMBOL \"REASON\"");
    R.Unguarded[Words[1]] = Words[2];
  } else if (!R.State.addRule(Words, Place)) {
    fatal(Place + ": unknown rule '" + Verb + "'; see cfi-tables(1)");
  }
}

namespace {
/// Follows the "version", "if", "else" and "endif" lines.
class Conditions {
  VersionTuple &Version;
  /// Where the open "if" is, or empty.
  std::string Opened;
  bool Holds = true, InElse = false;

public:
  explicit Conditions(VersionTuple &Version) : Version(Version) {}
  bool hold() const { return Holds; }
  /// Returns false if the line is none of those.
  bool addLine(ArrayRef<const char *> Words, const std::string &Place);
  void endFile() const {
    if (!Opened.empty())
      fatal(Opened + ": this 'if' has no 'endif'");
  }
};
} // namespace

bool Conditions::addLine(ArrayRef<const char *> Words,
                         const std::string &Place) {
  StringRef Verb = Words[0];
  auto Require = [&](bool True, const Twine &Problem) {
    if (!True)
      fatal(Place + ": " + Problem);
  };

  if (Verb == "version") {
    Require(Version.empty(), "the version has been given already");
    Require(Words.size() == 2 && !Version.tryParse(Words[1]),
            "expected 'version NUMBER'");
  } else if (Verb == "if") {
    VersionTuple Bound;
    Require(Words.size() == 4 && StringRef(Words[1]) == "version" &&
                is_contained({"<", ">="}, StringRef(Words[2])) &&
                !Bound.tryParse(Words[3]),
            "expected 'if version < NUMBER' or 'if version >= NUMBER'");
    Require(!Version.empty(), "no 'version' rule comes before this 'if'");
    Require(Opened.empty(), "the 'if' at " + Opened + " is still open");
    Opened = Place;
    Holds = (Version < Bound) == (StringRef(Words[2]) == "<");
  } else if (Verb == "else" || Verb == "endif") {
    Require(Words.size() == 1, "expected '" + Verb + "' alone");
    Require(!Opened.empty() && !(InElse && Verb == "else"),
            "this '" + Verb + "' has no 'if'");
    InElse = Verb == "else";
    Holds = !InElse || !Holds;
    if (!InElse)
      Opened.clear();
  } else {
    return false;
  }
  return true;
}

Rules Rules::read(ArrayRef<std::string> Paths) {
  // Another version's rules are read too, so that their mistakes show.
  Rules R, Unused;
  Conditions C(R.Version);
  BumpPtrAllocator Memory;
  StringSaver Saver(Memory);
  for (const std::string &Path : Paths) {
    auto File = check(MemoryBuffer::getFile(Path), Path);
    for (line_iterator Line(*File); !Line.is_at_end(); ++Line) {
      StringRef Text = *Line;
      Text.consume_front("\xef\xbb\xbf");
      Rules &Into = C.hold() ? R : Unused;
      if (Into.State.addText(Text))
        continue;
      SmallVector<const char *> Words;
      cl::TokenizeGNUCommandLine(Text, Saver, Words);
      if (Words.empty() || Words[0][0] == '#')
        continue;
      std::string Place = Path + ":" + std::to_string(Line.line_number());
      if (!C.addLine(Words, Place))
        addRule(Into, Words, Place);
    }
    C.endFile();
  }
  return R;
}

} // namespace cfi
