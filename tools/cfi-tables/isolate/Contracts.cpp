//===- Contracts.cpp - Reads annotation files -----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "isolate/Contracts.h"

#include "isolate/Text.h"
#include "security/lxfi/lxfi_format.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace cfi::isolate {

constexpr unsigned MostIterators = 8;

static bool isName(char C) { return isWord(C) || C == '.'; }

namespace {

/// Each method consumes from the front of its argument, a part of Source.
class Parser {
public:
  Parser(Contracts &Out, File &In)
      : Source(readStatements(In)), Out(Out), In(In) {}
  void statement(StringRef &Text);

  std::string Source;

private:
  Origin at(StringRef Text) const { return originOf(In, Source, Text); }
  [[noreturn]] void fail(StringRef Text, const Twine &Problem) const {
    fatal(at(Text).place() + ": " + Problem);
  }
  StringRef name(StringRef &Text, const Twine &Wanted);
  StringRef enclosed(StringRef &Text, StringRef Brackets = "()");
  void end(StringRef Text);
  std::vector<StringRef> names(StringRef &Text);
  std::vector<std::string> commaList(StringRef Text);
  Caps caps(StringRef Text);
  void keepOld(std::string &Expression, Contract &C, const Origin &At);
  Action action(StringRef Text, Contract &C, bool Pre);
  void prototype(StringRef &Text, Contract &C);
  void principal(StringRef Text, Contract &C);
  Contract &contract(StringRef &Text, Contract::Kind Is);
  void iterator(StringRef &Text);
  void implement(StringRef Function, StringRef Entry, StringRef Where);

  Contracts &Out;
  File &In;
};

} // namespace

StringRef Parser::name(StringRef &Text, const Twine &Wanted) {
  Text = Text.ltrim();
  StringRef Name = Text.take_while(isName);
  if (Name.empty())
    fail(Text, "expected " + Wanted);
  Text = Text.drop_front(Name.size());
  return Name;
}

StringRef Parser::enclosed(StringRef &Text, StringRef Brackets) {
  Text = Text.ltrim();
  if (!Text.consume_front(Brackets.take_front()))
    fail(Text, "expected '" + Brackets.take_front() + "'");
  StringRef Inner = Text.take_front(before(Text, Brackets.take_back()));
  if (Inner.size() == Text.size())
    fail(Inner, "this '" + Brackets.take_front() + "' is never closed");
  Text = Text.drop_front(Inner.size() + 1);
  return Inner;
}

void Parser::end(StringRef Text) {
  if (!Text.trim().empty())
    fail(Text, "expected ')' before '" + oneLine(Text) + "'");
}

std::vector<StringRef> Parser::names(StringRef &Text) {
  std::vector<StringRef> Names;
  do
    Names.push_back(name(Text, Names.empty() ? "a name" : "a name or ';'"));
  while (!(Text = Text.ltrim()).consume_front(";"));
  return Names;
}

std::vector<std::string> Parser::commaList(StringRef Text) {
  std::vector<std::string> Items;
  if (Text.trim().empty())
    return Items;
  for (;;) {
    size_t End = before(Text, ",");
    Items.push_back(oneLine(Text.take_front(End)));
    if (Items.back().empty())
      fail(Text, "a comma has nothing on one side");
    if (End == Text.size())
      return Items;
    Text = Text.substr(End + 1);
  }
}

Caps Parser::caps(StringRef Text) {
  static const StringMap<std::pair<Caps::Kind, size_t>> Forms = {
      {"write", {Caps::Write, 2}},    {"fields", {Caps::Fields, SIZE_MAX}},
      {"held", {Caps::Held, 1}},      {"ref", {Caps::Ref, 2}},
      {"call", {Caps::Call, 1}},      {"slot", {Caps::Slot, 1}},
      {"pointer", {Caps::Pointer, 1}}};
  Caps C;
  C.At = at(Text);
  StringRef Word = name(
      Text, "write, fields, held, ref, call, slot, pointer or an iterator");
  auto Form = Forms.find(Word);
  if (Form == Forms.end()) {
    C.Is = Caps::Iterated;
    C.Name = Word;
    C.Arguments = commaList(enclosed(Text));
    end(Text);
    return C;
  }
  C.Is = Form->second.first;
  if (C.Is >= Caps::Ref) {
    StringRef Inner = enclosed(Text);
    C.Name = name(Inner, "a name");
    end(Inner);
  }
  if ((Text = Text.ltrim()).consume_front(","))
    C.Arguments = commaList(Text);
  if (C.Arguments.size() < 1u + (C.Is == Caps::Fields) ||
      C.Arguments.size() > Form->second.second)
    fail(Word, "'" + Word + "' has the wrong number of arguments; see lxfi(5)");
  return C;
}

/// Replaces each old(...) by the word that the gate keeps it in.
void Parser::keepOld(std::string &Expression, Contract &C, const Origin &At) {
  for (size_t From = 0, Found;
       (Found = findWord(StringRef(Expression).substr(From), "old")) !=
       StringRef::npos;) {
    size_t Start = From + Found;
    From = Start + strlen("old");
    StringRef Rest = StringRef(Expression).substr(From).ltrim();
    if (!Rest.consume_front("("))
      continue;
    std::string Value = Rest.take_front(before(Rest, ")")).str();
    size_t Number = find(C.Kept, Value) - C.Kept.begin();
    if (C.Is != Contract::Entry)
      fatal(At.place() + ": only the 'post' of an entry has old(...)");
    if (Number == LXFI_KEPT)
      fatal(At.place() + ": an entry can have at most " + Twine(LXFI_KEPT) +
            " values in old(...)");
    if (Number == C.Kept.size())
      C.Kept.push_back(Value);
    std::string Read =
        "((__typeof__(" + Value + "))__call->lx_kept[" + utostr(Number) + "])";
    Expression = Expression.substr(0, Start) + Read +
                 Rest.substr(Value.size() + 1).str();
    From = Start + Read.size();
  }
}

Action Parser::action(StringRef Text, Contract &C, bool Pre) {
  static const StringMap<Action::Kind> Verbs = {
      {"copy", Action::Copy},   {"transfer", Action::Transfer},
      {"check", Action::Check}, {"lend", Action::Lend},
      {"alias", Action::Alias}, {"require", Action::Require},
      {"found", Action::Found}, {"revoke", Action::Revoke},
      {"seal", Action::Seal}};
  constexpr StringRef Wanted =
      "copy, transfer, check, lend, alias, revoke, seal, found, require or if";
  if (size_t At = findWord(Text, "return");
      At != StringRef::npos && (Pre || C.Result == "void"))
    fail(Text.substr(At), Pre ? "there is no 'return' before the call"
                              : "there is no 'return' from a void function");
  Action A;
  StringRef Verb;
  while ((Verb = name(Text, Wanted)) == "if")
    A.Conditions.push_back(oneLine(enclosed(Text)));
  if (!Verbs.contains(Verb))
    fail(Verb, "expected " + Wanted + ", not '" + Verb + "'");
  A.Is = Verbs.at(Verb);
  StringRef Inner = enclosed(Text);
  end(Text);
  A.Text = Verb.str() + "(" + oneLine(Inner) + ")";
  if (Inner.trim().empty())
    fail(Verb, "'" + Verb + "' has nothing to act on");
  A.What = A.Is >= Action::Require
               ? Caps{Caps::Write, "", {oneLine(Inner)}, at(Inner)}
               : caps(Inner);
  if (A.What.Is == Caps::Held && A.Is != Action::Check && A.Is != Action::Alias)
    fail(Verb, "'held' is only for check and alias");
  if (A.Is == Action::Seal &&
      (A.What.Is != Caps::Ref || A.What.Arguments.size() != 2))
    fail(Verb, "'seal' takes a ref, an address and a size");
  if (A.Is == Action::Lend && (C.Is != Contract::Entry || !Pre))
    fail(Verb, "only the 'pre' of an entry can lend");
  if (A.Is == Action::Found && (C.Is >= Contract::Entry || Pre))
    fail(Verb, "only the 'post' of a kernel's function can found an instance");
  if (C.Is == Contract::Inside && A.Is != Action::Check &&
      A.Is != Action::Require)
    fail(Verb, "a module's own function can only check and require");
  if (!Pre)
    for (std::string &Part :
         concat<std::string>(A.Conditions, A.What.Arguments))
      keepOld(Part, C, A.What.At);
  return A;
}

void Parser::principal(StringRef Text, Contract &C) {
  if (C.Is < Contract::Entry)
    fail(Text, "a function of the kernel's has no principal");
  StringRef Name = Text.trim();
  if (Name.empty())
    fail(Text,
         "expected shared, global, new, caller, holder(...) or an expression");
  C.Principal = Name == "shared"   ? Contract::Shared
                : Name == "global" ? Contract::Global
                : Name == "caller" ? Contract::Caller
                : Name == "new"    ? Contract::New
                                   : Contract::Named;
  if (Name.take_while(isWord) == "holder") {
    C.Principal = Contract::Holder;
    name(Name, "");
  }
  if (C.Principal >= Contract::Named)
    C.PrincipalName = oneLine(Name);
}

void Parser::prototype(StringRef &Text, Contract &C) {
  StringRef Start = Text;
  StringRef Head = Text.take_front(Text.find_first_of("(;")).rtrim();
  Text = Text.drop_front(Head.size());
  while (!Head.empty() && isName(Head.back()))
    Head = Head.drop_back();
  C.Name = Start.slice(Head.size(), Text.data() - Start.data());
  C.Result = oneLine(Head);
  if (C.Name.empty() || C.Result.empty())
    fail(Start, "expected a prototype");
  C.Parameters = commaList(enclosed(Text));
  if (C.Parameters == std::vector<std::string>{"void"})
    C.Parameters.clear();
  auto Dots = find(C.Parameters, "...");
  C.Fixed = Dots - C.Parameters.begin();
  C.Variadic = Dots != C.Parameters.end();
  if (C.Variadic)
    C.Parameters.erase(Dots);
  if (C.Variadic && C.Is >= Contract::Entry)
    fail(Start, "a gate cannot pass on variable arguments");
}

Contract &Parser::contract(StringRef &Text, Contract::Kind Is) {
  StringRef Start = Text;
  Contract &C = Out.All.emplace_back();
  C.Is = Is;
  C.At = at(Text);
  C.Number = Out.All.size() - 1;
  prototype(Text, C);

  bool Pointer = Is == Contract::Function && isField(C.Name);
  bool HasPrincipal = false;
  while (!(Text = Text.ltrim()).consume_front(";")) {
    constexpr StringRef Wanted = "pre, post, principal, also or ';'";
    StringRef Clause = name(Text, Wanted);
    if (Clause == "pre")
      C.Pre.push_back(action(enclosed(Text), C, true));
    else if (Clause == "post")
      C.Post.push_back(action(enclosed(Text), C, false));
    else if (Clause == "principal" && std::exchange(HasPrincipal, true))
      fail(Clause, C.Name + " has a principal already");
    else if (Clause == "principal")
      principal(enclosed(Text), C);
    else if (Clause == "also" && Is == Contract::Entry)
      append_range(C.Also, commaList(enclosed(Text)));
    else if (Clause == "from" && Pointer)
      C.From = oneLine(enclosed(Text));
    else
      fail(Clause, "expected " + Wanted + ", not '" + Clause + "'");
  }
  if (Pointer && C.From.empty())
    fail(Start, "a pointer that a module calls needs from(...)");
  if (Is == Contract::Inside &&
      (C.Principal != Contract::Global || none_of(C.Pre, [](const Action &A) {
         return A.Is == Action::Check && A.Conditions.empty();
       })))
    fail(Start, "'inside' needs principal(global), behind a pre(check(...))");
  C.Hash = lxfi_entry_hash(C.Name.data(), C.Name.size());

  std::vector<std::string> Names = C.Also;
  Names.push_back(C.Name);
  for (const std::string &Name : Names)
    if (auto [It, New] = (Is == Contract::Entry ? Out.Entries : Out.Functions)
                             .try_emplace(Name, &C);
        !New)
      fail(Start,
           Name + " has a contract already, at " + It->second->At.place());
  return C;
}

void Parser::iterator(StringRef &Text) {
  StringRef Name = name(Text, "the iterator's name");
  auto [It, New] = Out.Iterators.try_emplace(Name);
  Iterator &I = It->second;
  if (!New)
    fail(Name, Name + " is an iterator already, at " + I.At.place());
  I.At = at(Name);
  I.Parameters = oneLine(enclosed(Text));
  for (StringRef Body = enclosed(Text, "{}");;) {
    size_t At = findWord(Body, "cap");
    I.Pieces.push_back(at(Body).directive() + Body.substr(0, At).ltrim().str());
    if (At == StringRef::npos)
      return;
    Body = Body.substr(At);
    name(Body, "");
    I.Yields.push_back(caps(enclosed(Body)));
  }
}

void Parser::implement(StringRef Function, StringRef Entry, StringRef Where) {
  auto [It, New] = Out.Implements.try_emplace(Function, Entry.str(), at(Where));
  if (!New)
    fail(Where, Function + " implements an entry already, at " +
                    It->second.second.place());
}

void Parser::statement(StringRef &Text) {
  static const StringMap<Contract::Kind> Kinds = {
      {"function", Contract::Function},
      {"inline", Contract::Inline},
      {"entry", Contract::Entry},
      {"inside", Contract::Inside}};
  constexpr StringRef Wanted =
      "function, inline, entry, export, inside, "
      "iterator, implements, object, private or variable";
  StringRef Word = name(Text, Wanted);
  if (Kinds.contains(Word)) {
    contract(Text, Kinds.at(Word));
  } else if (Word == "export") {
    Contract &C = contract(Text, Contract::Entry);
    C.Exported = true;
    implement(C.Name, C.Name, Word);
  } else if (Word == "iterator") {
    iterator(Text);
  } else if (Word == "implements") {
    StringRef Entry = name(Text, "an entry");
    for (StringRef Name : names(Text))
      implement(Name, Entry, Entry);
  } else if (Word == "variable") {
    if (name(Text, "ref") != "ref")
      fail(Word, "a variable of the kernel's gives only a ref");
    StringRef Inner = enclosed(Text), Type = name(Inner, "a name");
    end(Inner);
    for (StringRef Name : names(Text))
      Out.Variables[Name] = Type;
  } else if (Word == "object" || Word == "private") {
    for (StringRef Name : names(Text))
      (Word == "object" ? Out.Objects : Out.Private).insert(Name);
  } else {
    fail(Word, "expected " + Wanted + ", not '" + Word + "'");
  }
}

static std::vector<std::string> filesIn(const std::string &Path) {
  if (!sys::fs::is_directory(Path))
    return {Path};
  std::vector<std::string> Found;
  std::error_code Failure;
  for (sys::fs::recursive_directory_iterator It(Path, Failure), End;
       It != End && !Failure; It.increment(Failure))
    if (StringRef(It->path()).ends_with(".lxfi"))
      Found.push_back(It->path());
  check(errorCodeToError(Failure), Path);
  sort(Found);
  return Found;
}

/// How many iterators deep \p I goes. It is itself within \p Outer others.
static unsigned depthOf(const Iterator &I, unsigned Outer, const Contracts &All,
                        DenseMap<const Iterator *, unsigned> &Known) {
  unsigned Depth = Known.lookup(&I);
  if (!Depth) {
    Depth = 1;
    for (const Caps &C : I.Yields)
      if (auto It = All.Iterators.find(C.Name); C.Is == Caps::Iterated &&
                                                It != All.Iterators.end() &&
                                                Outer < MostIterators)
        Depth = std::max(Depth, 1 + depthOf(It->second, Outer + 1, All, Known));
    Known[&I] = Depth;
  }
  if (Outer + Depth > MostIterators)
    fatal(I.At.place() + ": iterators can nest at most " +
          Twine(MostIterators) + " deep, and none can use itself");
  return Depth;
}

Contracts::Contracts(ArrayRef<std::string> Paths) {
  for (const std::string &Path : Paths)
    for (const std::string &Name : filesIn(Path)) {
      Parser P(*this, Files.emplace_back(File{Name, ""}));
      for (StringRef Text = P.Source; !Text.ltrim().empty();)
        P.statement(Text);
    }
  DenseMap<const Iterator *, unsigned> Depths;
  for (const auto &I : Iterators)
    depthOf(I.second, 0, *this, Depths);
  for (const auto &Function : Implements)
    entry(Function.second.first, Function.second.second);
  for (const auto &Entry : Entries) {
    parameterOf(Entry.first());
    if (StringRef Struct = Entry.first().split('.').first;
        Private.contains(Struct))
      fatal(Entry.second->At.place() + ": the kernel calls through " +
            Entry.first() + ", so " + Struct + " cannot be private");
  }
}

const Contract &Contracts::entry(StringRef Name, const Origin &At) const {
  const Contract *C = Entries.lookup(Name);
  if (!C)
    fatal(At.place() + ": no entry is called " + Name);
  return *C;
}

std::optional<std::pair<const Contract *, unsigned>>
Contracts::parameterOf(StringRef Entry) const {
  auto [Function, Parameter] = Entry.split('.');
  const Contract *C = Functions.lookup(Function);
  if (!C || Parameter.empty())
    return std::nullopt;
  std::optional<unsigned> Number = C->parameter(Parameter);
  if (!Number)
    fatal(Entries.lookup(Entry)->At.place() + ": " + Function +
          " has no parameter called " + Parameter);
  return std::pair(C, *Number);
}

std::optional<unsigned> Contract::parameter(StringRef Name) const {
  for (auto [Number, Declaration] : enumerate(Parameters))
    if (findWord(Declaration, Name) != StringRef::npos)
      return Number;
  return std::nullopt;
}

std::string Origin::place() const { return In->Path + ":" + utostr(Line); }

std::string Origin::directive() const {
  std::string Text;
  raw_string_ostream OS(Text);
  (OS << "\n#line " << Line << " \"").write_escaped(In->Path) << "\"\n";
  return Text;
}

bool isField(StringRef Name) {
  return Name.contains('.') && all_of(Name, [](char C) {
           return isAlnum(C) || C == '_' || C == '.';
         });
}

uint64_t refType(StringRef Name) {
  return LXFI_TYPE(LXFI_REF, xxh3_64bits(Name));
}

} // namespace cfi::isolate
