//===- StateRules.cpp - Rules that edit assembly and its wrappers in C ----===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/StateRules.h"
#include "support/Diagnostics.h"

using namespace llvm;

namespace cfi {

bool StateRules::addRule(ArrayRef<const char *> Words,
                         const std::string &Place) {
  StringRef Verb = Words[0];
  auto Expect = [&](bool Holds, StringRef Form) {
    if (!Holds)
      fatal(Place + ": expected '" + Verb + Form + "'");
  };

  if (Verb == "prelude") {
    Expect(Words.size() == 1, "");
    Open = InPrelude;
  } else if (Verb == "splice") {
    Expect(Words.size() >= 4, " FILE NAME[..NAME] DIGEST...");
    auto [From, To] = StringRef(Words[2]).split("..");
    Splices.push_back({Place,
                       Words[1],
                       From.str(),
                       To.str(),
                       {Words.begin() + 3, Words.end()},
                       {}});
  } else if (Verb == "before" || Verb == "instead") {
    int Occurrence = 1;
    Expect(Words.size() == 2 ||
               (Words.size() == 3 &&
                !StringRef(Words[2]).getAsInteger(10, Occurrence) &&
                Occurrence != 0),
           " WORD [NUMBER]");
    if (Splices.empty())
      fatal(Place + ": '" + Verb + "' must follow a 'splice'");
    Splices.back().Edits.push_back(
        {Place, Words[1], Occurrence, Verb == "instead", ""});
    Open = InEdit;
  } else if (Verb == "recovery") {
    Expect(Words.size() >= 3, " FILE LABEL...");
    for (const char *Label : Words.drop_front(2))
      Recoveries.push_back({Place, Words[1], Label});
  } else if (Verb == "redirect") {
    bool Scoped = Words.size() == 5;
    Expect(Scoped || Words.size() == 3, " WRAPPER REPLACEMENT [FILE CALLER]");
    Redirections.push_back({Place, Words[1], Words[2], Scoped ? Words[3] : "",
                            Scoped ? Words[4] : ""});
  } else {
    return false;
  }
  return true;
}

bool StateRules::addText(StringRef Line) {
  if (Open == None || !Line.starts_with("\t")) {
    Open = None;
    return false;
  }
  // An edit stays on one line, so that the lines after it keep their numbers.
  if (Open == InEdit)
    Splices.back().Edits.back().Text += Line.trim().str() + "; ";
  else
    Prelude += Line.str() + "\n";
  return true;
}

} // namespace cfi
