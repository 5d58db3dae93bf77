//===- Text.cpp - The characters of an annotation file --------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "isolate/Text.h"

#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace cfi::isolate {

constexpr uint64_t MostKiB = 256, KiB = 1024;
constexpr size_t MostBrackets = 32;
constexpr StringRef Opening = "([{", Closing = ")]}";

bool isWord(char C) { return isAlnum(C) || C == '_'; }

/// The length of the string or character constant that starts \p Text, or 1.
static size_t quoted(StringRef Text) {
  if (Text[0] != '"' && Text[0] != '\'')
    return 1;
  size_t End = 1;
  while (End < Text.size() && Text[End] != Text[0] && Text[End] != '\n')
    End += Text[End] == '\\' ? 2 : 1;
  return End < Text.size() && Text[End] == Text[0] ? End + 1 : 1;
}

std::string oneLine(StringRef Text) {
  SmallVector<StringRef> Words;
  SplitString(Text, Words);
  return join(Words, " ");
}

size_t before(StringRef Text, StringRef Stops) {
  int Depth = 0;
  for (size_t At = 0; At < Text.size(); At += quoted(Text.substr(At))) {
    if (Depth == 0 && Stops.contains(Text[At]))
      return At;
    Depth += Opening.contains(Text[At]) - Closing.contains(Text[At]);
  }
  return Text.size();
}

size_t findWord(StringRef Text, StringRef Word) {
  for (size_t At = 0; At < Text.size();) {
    StringRef Here = Text.substr(At).take_while(isWord);
    if (Here == Word)
      return At;
    At += Here.empty() ? quoted(Text.substr(At)) : Here.size();
  }
  return StringRef::npos;
}

Origin originOf(const File &In, StringRef Whole, StringRef Part) {
  StringRef Read = Whole.take_front(Part.ltrim().data() - Whole.data());
  // What is missing at the end of a file belongs to its last statement.
  if (Read.size() == Whole.size())
    Read = Read.rtrim();
  return {&In, unsigned(Read.count('\n') + 1)};
}

namespace {

struct Reader {
  File &In;
  std::string Text = {};

  StringRef from(size_t At) const { return StringRef(Text).substr(At); }
  [[noreturn]] void fail(size_t At, const Twine &Problem) const {
    fatal(originOf(In, Text, from(At)).place() + ": " + Problem);
  }
  void blank(size_t At, size_t Length) {
    std::replace_if(
        &Text[At], &Text[At] + Length, [](char C) { return C != '\n'; }, ' ');
  }

  void load();
  void dropComments();
  void moveDirectives();
  void matchBrackets() const;
};

} // namespace

/// Lines end as clang has them, so that its errors name the same ones.
void Reader::load() {
  sys::fs::file_status Status;
  check(errorCodeToError(sys::fs::status(In.Path, Status)), In.Path);
  if (!is_regular_file(Status))
    fatal(In.Path + ": annotations must be in a regular file");
  if (Status.getSize() > MostKiB * KiB)
    fatal(In.Path + ": an annotation file can have at most " + Twine(MostKiB) +
          " KiB; split it");
  auto Buffer = check(MemoryBuffer::getFile(In.Path), In.Path);
  StringRef Bytes = Buffer->getBuffer();
  Bytes.consume_front("\xEF\xBB\xBF");
  for (size_t At = 0; At < Bytes.size(); ++At)
    if (!Bytes.substr(At).starts_with("\r\n"))
      Text += Bytes[At] == '\r' ? '\n' : Bytes[At];
  if (size_t At = Text.find('\0'); At != std::string::npos)
    fail(At, "this is not UTF-8 text; save the file in that encoding");
}

void Reader::dropComments() {
  for (size_t At = 0, Length; At < Text.size(); At += Length) {
    StringRef Rest = from(At);
    if (Rest.starts_with("/*")) {
      if ((Length = Rest.find("*/", 2)) == StringRef::npos)
        fail(At, "this comment has no end");
      blank(At, Length += 2);
    } else if (Rest.starts_with("//")) {
      blank(At, Length = Rest.split('\n').first.size());
    } else {
      Length = quoted(Rest);
    }
  }
}

void Reader::moveDirectives() {
  SmallVector<Origin> Conditions;
  for (size_t At = 0, Length; At < Text.size(); At += Length + 1) {
    StringRef Line = from(At).split('\n').first, Start = Line.ltrim();
    Length = Line.size();
    if (!Start.consume_front("#")) {
      if (!Start.empty() && !Conditions.empty())
        fail(At, "#if cannot leave out a statement; put only directives in it");
      continue;
    }
    while (At + Length < Text.size() && Line.rtrim().ends_with("\\")) {
      Line = from(At + Length + 1).split('\n').first;
      Length += Line.size() + 1;
    }
    Origin Here = originOf(In, Text, from(At));
    StringRef Word = Start.ltrim().take_while(isWord);
    if (Word.starts_with("if"))
      Conditions.push_back(Here);
    else if (Word == "endif" && Conditions.empty())
      fail(At, "this #endif has no #if");
    else if (Word == "endif")
      Conditions.pop_back();
    In.Directives += Here.directive() + from(At).take_front(Length).str();
    blank(At, Length);
  }
  if (!Conditions.empty())
    fatal(Conditions.back().place() + ": this #if has no #endif");
}

void Reader::matchBrackets() const {
  SmallVector<size_t> Open;
  auto Unclosed = [&] {
    fail(Open.back(),
         "this '" + Twine(Text[Open.back()]) + "' is never closed");
  };
  for (size_t At = 0, Length; At < Text.size(); At += Length) {
    char C = Text[At];
    Length = quoted(from(At));
    if (!isPrint(C) && !isSpace(C))
      fail(At, "the byte 0x" + utohexstr(uint8_t(C)) +
                   " can only be in a comment; retype this line in ASCII");
    if ((C == '"' || C == '\'') && Length == 1)
      fail(At, "this quote is never closed");
    if (Opening.contains(C)) {
      if (Open.size() == MostBrackets)
        fail(At, "brackets can nest at most " + Twine(MostBrackets) + " deep");
      Open.push_back(At);
    } else if (Closing.contains(C)) {
      if (Open.empty())
        fail(At, "this '" + Twine(C) + "' closes nothing");
      if (Text[Open.back()] != Opening[Closing.find(C)])
        Unclosed();
      Open.pop_back();
    }
  }
  if (!Open.empty())
    Unclosed();
}

std::string readStatements(File &In) {
  Reader R{In};
  R.load();
  R.dropComments();
  R.moveDirectives();
  R.matchBrackets();
  return std::move(R.Text);
}

} // namespace cfi::isolate
