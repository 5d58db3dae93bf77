//===- Translate.cpp - Contracts as C -------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "isolate/Translate.h"

#include "security/lxfi/lxfi_format.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace cfi::isolate {

constexpr StringLiteral Prologue = R"(
#define LXFI_CONTRACTS
#include <security/lxfi/lxfi_gate.h>
#pragma clang diagnostic error "-Wimplicit-function-declaration"
#pragma clang diagnostic error "-Wimplicit-int"
#pragma clang diagnostic error "-Wincompatible-pointer-types"
#pragma clang diagnostic error "-Wint-conversion"
#pragma clang diagnostic error "-Wvisibility"
)";

namespace {

struct Writer {
  const Contracts &All;
  SetVector<const File *> Files = {};
  SetVector<const StringMapEntry<Iterator> *> Iterators = {};

  std::string caps(const Caps &C, StringRef Op, StringRef Why);
  std::string actions(const Contract &C, bool Pre);
  std::string assertions(const Contract &C);
  std::string hook(const Contract &C, bool Pre);
};

} // namespace

static std::string literal(const Twine &Text) {
  std::string Quoted;
  raw_string_ostream OS(Quoted);
  (OS << '"').write_escaped(Text.str()) << '"';
  return Quoted;
}

static std::string number(uint64_t Value) { return "0x" + utohexstr(Value); }

/// What a report says of an action.
static std::string why(const Contract &C, StringRef Text, const Origin &At) {
  return literal(Text + " of " + C.Name + " (" +
                 sys::path::filename(At.In->Path) + ":" + Twine(At.Line) + ")");
}

static std::string requirement(const Twine &Condition, StringRef Why) {
  return ("if (!(" + Condition + ")) __lxfi_act(LXFI_REQUIRE, 0, 0, 0, " + Why +
          ");")
      .str();
}

static std::string signature(const Contract &C) {
  ArrayRef<std::string> Fixed = ArrayRef(C.Parameters).take_front(C.Fixed);
  return "(" + (Fixed.empty() ? "void" : join(Fixed, ", ")) +
         (C.Variadic ? ", ...)" : ")");
}

std::string Writer::caps(const Caps &C, StringRef Op, StringRef Why) {
  auto Act = [&](uint64_t Type, const Twine &Base, const Twine &Size) {
    return ("__lxfi_act(" + Op + ", " + number(Type) + ", (uintptr_t)(" + Base +
            "), " + Size + ", " + Why + ")")
        .str();
  };
  ArrayRef<std::string> Args = C.Arguments;
  switch (C.Is) {
  case Caps::Write:
    if (Args.size() == 2)
      return Act(LXFI_WRITE, Args[0], Args[1]);
    return Act(LXFI_WRITE, Args[0],
               "({ _Static_assert(!__builtin_types_compatible_p(__typeof__(*(" +
                   Args[0] + ")), void), \"give a size\"); sizeof(*(" +
                   Args[0] + ")); })");
  case Caps::Fields: {
    std::vector<std::string> Each;
    for (StringRef Field : Args.drop_front()) {
      auto [First, Last] = Field.split("..");
      auto Address = [&](StringRef Name) {
        return ("&(" + Args[0] + ")->" + Name).str();
      };
      Each.push_back(Act(LXFI_WRITE, Address(First),
                         "(uintptr_t)(" + Address(Last.empty() ? First : Last) +
                             " + 1) - (uintptr_t)" + Address(First)));
    }
    return "(" + join(Each, ", ") + ")";
  }
  case Caps::Held:
    return Act(LXFI_ANY, Args[0], "1");
  case Caps::Ref:
    return Act(refType(C.Name), Args[0], Args.size() == 2 ? Args[1] : "1");
  case Caps::Call:
    return Act(LXFI_TYPE(LXFI_CALL, All.entry(C.Name, C.At).Hash), Args[0],
               "1");
  case Caps::Slot:
    return Act(LXFI_TYPE(LXFI_SLOT, All.entry(C.Name, C.At).Hash), Args[0],
               "sizeof(void *)");
  case Caps::Pointer:
    return Act(LXFI_TYPE(LXFI_SLOT, refType(C.Name)), Args[0],
               "sizeof(void *)");
  case Caps::Iterated:
    auto It = All.Iterators.find(C.Name);
    if (It == All.Iterators.end())
      fatal(C.At.place() + ": no iterator is called " + C.Name);
    Iterators.insert(&*It);
    std::string Call = ("__lxfi_each_" + C.Name + "(" + Op + ", " + Why).str();
    for (const std::string &Arg : Args)
      Call += ", " + Arg;
    return Call + ")";
  }
  llvm_unreachable("all kinds return");
}

/// To copy to the kernel, which has every right, is only to check.
static StringRef operation(Action::Kind Is, bool Inward) {
  switch (Is) {
  case Action::Copy:
    return Inward ? "LXFI_GIVE" : "LXFI_CHECK";
  case Action::Transfer:
    return Inward ? "LXFI_HAND" : "LXFI_TAKE";
  case Action::Lend:
    return "LXFI_LEND";
  case Action::Alias:
    return "LXFI_ALIAS";
  case Action::Revoke:
    return "LXFI_REVOKE";
  case Action::Seal:
    return "LXFI_SEAL";
  default:
    return "LXFI_CHECK";
  }
}

std::string Writer::actions(const Contract &C, bool Pre) {
  std::string Text;
  for (const Action &A : Pre ? C.Pre : C.Post) {
    std::string Why = why(C, A.Text, A.What.At);
    Text += A.What.At.directive();
    for (const std::string &Condition : A.Conditions)
      Text += "if (" + Condition + ") ";
    if (A.Is == Action::Require)
      Text += requirement(A.What.Arguments[0], Why);
    else if (A.Is == Action::Found)
      Text += "__lxfi_found((uintptr_t)(" + A.What.Arguments[0] + "));";
    else
      Text +=
          caps(A.What, operation(A.Is, Pre == (C.Is == Contract::Entry)), Why) +
          ";";
  }
  return Text;
}

std::string Writer::assertions(const Contract &C) {
  std::vector<std::string> Names = C.Also;
  Names.push_back(C.Name);
  std::string Text = C.At.directive();
  for (StringRef Name : Names) {
    auto [Whole, Part] = Name.split('.');
    std::string Real;
    if (C.Is == Contract::Entry ? C.Exported && Name == C.Name : Part.empty()) {
      Real = ("*" + Name).str();
    } else if (auto Taker = All.parameterOf(Name)) {
      Files.insert(Taker->first->At.In);
      Real = "*({ " + Taker->first->Parameters[Taker->second] + "; " +
             Part.str() + "; })";
    } else if (Part.empty()) {
      Real = (Name + "_t").str();
    } else {
      Real = ("*((struct " + Whole + " *)0)->" + Part).str();
    }
    // A function that does not return has that in its type.
    Text += "{ typedef " + C.Result + " __ours" + signature(C) +
            "; typedef __ours __attribute__((__noreturn__)) __ends; "
            "typedef __typeof__(" +
            Real +
            ") __theirs; enum { matches = "
            "__builtin_types_compatible_p(__theirs, __ours) || "
            "__builtin_types_compatible_p(__theirs, __ends) }; "
            "_Static_assert(matches, " +
            literal("this is not the prototype of " + Name) + "); }";
  }
  return Text;
}

std::string Writer::hook(const Contract &C, bool Pre) {
  static constexpr StringRef Who[] = {"LXFI_SHARED", "LXFI_GLOBAL",
                                      "LXFI_NEW",    "LXFI_CALLER",
                                      "LXFI_NAMED",  "LXFI_HOLDER"};
  std::vector<std::string> Parameters = C.Parameters;
  if (!Pre && C.Result != "void")
    Parameters.push_back(C.Result + " return");
  Parameters.emplace_back(C.From.empty() ? "struct lxfi_call *__call"
                                         : "void *__callee");

  std::string Body = actions(C, Pre);
  if (Pre)
    for (auto [Number, Value] : enumerate(C.Kept))
      Body += C.At.directive() + "__call->lx_kept[" + utostr(Number) +
              "] = (uintptr_t)(" + Value + ");";
  if (Pre && !C.From.empty())
    Body += C.At.directive() +
            requirement("__callee == (void *)(" + C.From + ")->" +
                            StringRef(C.Name).split('.').second,
                        why(C, "from(" + C.From + ")", C.At));
  if (!Pre && C.Is >= Contract::Entry)
    Body += "__lxfi_leave(__call);";
  else if (C.Is == Contract::Inside)
    Body += "__lxfi_enter(__call, __lxfi_module, LXFI_RAISED, 0);";
  else if (C.Is == Contract::Entry)
    Body = ("__lxfi_enter(__call, __lxfi_module, " + Who[C.Principal] +
            ", (uintptr_t)(" +
            (C.PrincipalName.empty() ? "0" : C.PrincipalName) + "));" + Body)
               .str();
  else if (Pre)
    for (const auto &Entry : All.Entries)
      if (auto [Function, Name] = Entry.first().split('.');
          Function == C.Name && !Name.empty())
        Body = "__lxfi_callable(" +
               number(LXFI_TYPE(LXFI_CALL, Entry.second->Hash)) +
               ", (uintptr_t)" + Name.str() + ", " +
               why(C, ("the parameter " + Name).str(), C.At) + ");" + Body;

  std::string Text = C.At.directive() + "void " + hookName(C, Pre) + "(" +
                     join(Parameters, ", ") + ") {" + Body +
                     (Pre ? assertions(C) : "") + "}\n";
  return Pre ? Text : "#define return __result" + Text + "#undef return\n";
}

std::string hookName(const Contract &C, bool Pre) {
  return HookPrefix + std::string(Pre ? "pre" : "post") + utostr(C.Number);
}

std::string translate(const Contracts &All, ArrayRef<const Contract *> Needed) {
  Writer W{All};
  std::string Declarations, Definitions;
  for (const Contract *C : Needed) {
    W.Files.insert(C->At.In);
    Definitions += W.hook(*C, true) + W.hook(*C, false);
  }
  for (size_t N = 0; N < W.Iterators.size(); ++N) {
    const Iterator &I = W.Iterators[N]->second;
    W.Files.insert(I.At.In);
    std::string Head = I.At.directive() + "static void __lxfi_each_" +
                       W.Iterators[N]->first().str() +
                       "(enum lxfi_op lxfi_op, const char *__why, " +
                       I.Parameters + ")";
    Declarations += Head + ";";
    Definitions += Head + "{";
    for (auto [Piece, Yield] : zip(I.Pieces, I.Yields))
      Definitions +=
          Piece + W.caps(Yield,
                         Yield.Is == Caps::Held ? "LXFI_CHECK" : "lxfi_op",
                         "__why");
    Definitions += I.Pieces.back() + "}\n";
  }
  std::string Text = Prologue.str();
  for (const File &In : All.Files)
    if (W.Files.contains(&In))
      Text += In.Directives + "\n";
  return Text + Declarations + "\n" + Definitions;
}

} // namespace cfi::isolate
