//===- Facts.h - What one unit says about its pointers --------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Facts travel in an object's .cfi.facts section, which the linker
// concatenates. Nodes are hashes of stable names, so units need no merging
// beyond that.

#ifndef CFI_FACTS_FACTS_H
#define CFI_FACTS_FACTS_H

#include "security/cfi/cfi_flow.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/Twine.h"

#include <string>
#include <vector>

namespace cfi {

using Node = uint64_t;

constexpr char FactsSection[] = ".cfi.facts";
/// Where a linked binary keeps them: with its debug information.
constexpr char TraceSection[] = ".debug_cfi_facts";
/// In assembly that has its facts, this comes before the unit's name.
constexpr char UnitSymbol[] = ".Lcfi.unit.";
constexpr char ThunkPrefix[] = "__cfi_call.";
constexpr char IndexPrefix[] = "__cfi_index.";
/// With its node after this, a static symbol is known to other units.
constexpr char SharedPrefix[] = "__cfi_shared.";

/// Parts of a token or a variable, for cfi_flow_part().
enum Key : uint32_t {
  Pointee = 0,  ///< What an address points at.
  Interior,     ///< The addresses of all of an object's function pointers.
  Varargs,      ///< A function's variable arguments.
  AssemblyData, ///< The words that assembly put in a variable.
  Exported,     ///< What outside code puts in a function's parameters of
                ///< function type, or in a variable's or a struct's fields.
  Passed,       ///< Its other parameters, as code outside a program sees them.
  Supplies, ///< Foreign code's alone: itself, for the structs that it makes.
  Retyped,  ///< The address of the function pointer that starts an object.
  Bare,     ///< The same, if it is not known to be part of a struct.
  Viewer,   ///< The untyped pointers that are used as one to this struct.
  Tables,   ///< This and the next four are a driver's; see Drivers.h.
  Parent,
  Children,
  Receivers,
  Namesakes,
  Result, ///< A function's result; the next key is its second register.
  Argument = Result + 2,  ///< Argument n has key Argument + n.
  DeviceResult = 1 << 14, ///< The device in a result, or in a variable.
  DeviceArgument,         ///< The device in argument n, if n is added.
  Alike = 1 << 15,        ///< Retyped, for a type whose CType::Arity is added.
  Field = 1 << 16,        ///< The word at offset n has key Field + n.
  Method = 1U << 31, ///< A table's method, if the hash of its key is added.
};

/// Masks of token classes.
enum Pass : uint16_t {
  PassCell = 1 << CFI_CLASS_CELL,
  PassCode = 1 << CFI_CLASS_CODE,
  PassSlot = 1 << CFI_CLASS_SLOT,
  PassObject = 1 << CFI_CLASS_OBJECT,
  PassAll = PassCell | PassCode | PassSlot | PassObject,
};

/// An index into Facts' strings. 0 is the empty string.
using String = uint32_t;

struct Location {
  String File = 0;
  uint32_t Line = 0;
};

/// How a flow departs from assigning one function pointer to another.
enum class Breach : uint32_t {
  None,
  Cast,       ///< Into or out of an integer or a data pointer.
  Arithmetic, ///< Through an addition, a mask or a shift.
  Address,    ///< Through a pointer to the function pointer.
  View,       ///< In a struct that is used or copied as another, or a union.
  Assembly,
};

struct Fact {
  cfi_fact Flow;
  Location At;
  Breach Why = Breach::None;
  uint32_t Unused = 0;
};

struct Site {
  Node Callee;
  uint32_t Type; ///< The kCFI hash of the call's C type; 0 in assembly.
  String Thunk;
  String Function;
  Location At;
  uint32_t Unused = 0;
};

struct Function {
  enum Flag : uint32_t {
    Defined = 1,
    Local = 2,     ///< Reached from other units only by its index alias.
    Taken = 4,     ///< The finished object takes its address.
    Tentative = 8, ///< Taken, if the symbol turns out to be code.
    IFunc = 16,    ///< Its part Interior holds the implementations.
    Weak = 32,
    Variable = 256, ///< Not a function: a variable that outside code may set.
    Modelled = 128, ///< A rule says what it does.
    GivesPointer = 64, ///< Called, for a result that is a pointer.
  };
  Node Id;
  String Symbol;
  uint32_t Type = 0;
  uint32_t Flags = 0;
  /// For either end of an interposition, the function's IR type.
  String Signature = 0;
};

/// The node with a stable name.
Node nodeId(const llvm::Twine &Name, cfi_class Class = CFI_CLASS_CELL);

/// How a part is written after the name of its whole.
std::string partName(uint32_t Key);

/// The hidden symbol at a local target's index, four bytes before its entry.
std::string indexAlias(Node Id);

class Facts {
public:
  /// \p Unit tells this unit's local symbols from those of every other.
  explicit Facts(std::string Unit = "") : Unit(std::move(Unit)) { intern(""); }

  /// \name Nodes. Each is also given a name for explanations.
  /// \{
  Node named(const llvm::Twine &Name, cfi_class Class = CFI_CLASS_CELL);
  /// A function's token. It is a target only with an entry in Functions that
  /// is Taken or Tentative, so assembly may make one of any undefined symbol.
  Node function(llvm::StringRef Symbol, bool Local);
  /// The node of a variable that is one word. It is also the token for the
  /// variable's address. Assembly that defines any variable sends its words to
  /// part AssemblyData too, which C copies to the fields that it reads.
  Node variable(llvm::StringRef Symbol, bool Local);
  /// A node that only this unit knows.
  Node temporary(const llvm::Twine &Name);
  /// The node for a section's words, which code reaches through its bounds.
  Node section(llvm::StringRef Name);
  /// Says that no other unit can name a node, so that prune() may drop it.
  void hide(Node Id) { Temporaries.insert(Id); }
  Node part(Node Whole, uint32_t Key);
  void name(Node Id, const llvm::Twine &Name);
  llvm::StringRef nameOf(Node Id) const { return text(Names.lookup(Id)); }
  /// \}

  /// \name Facts, placed at \c Here. Repeats are dropped.
  /// \{
  void token(Node Dst, Node Token) { add(CFI_FACT_TOKEN, Dst, Token, 0, 0); }
  void copy(Node Dst, Node Src, uint16_t Pass = PassAll) {
    add(CFI_FACT_COPY, Dst, Src, 0, Pass);
  }
  /// The solver knows only nodes that a fact names. This one does nothing else.
  void mention(Node Id) { copy(Id, Id, 0); }
  void load(Node Dst, Node Pointer, uint32_t Key, uint16_t Pass = PassAll) {
    add(CFI_FACT_LOAD, Dst, Pointer, Key, Pass);
  }
  void store(Node Pointer, uint32_t Key, Node Src, uint16_t Pass = PassAll) {
    add(CFI_FACT_STORE, Pointer, Src, Key, Pass);
  }
  /// Records an indirect call and returns the symbol of its thunk. The caller
  /// binds arguments and result, with store() and load() on \p Callee.
  llvm::StringRef site(Node Callee, uint32_t Type, llvm::StringRef Function);
  /// Makes a site call through another node.
  void redirect(Site &S, Node Callee);
  /// \}

  const std::string &unit() const { return Unit; }
  String intern(llvm::StringRef Text);
  llvm::StringRef text(String Index) const { return Strings[Index]; }
  std::string describe(Location At) const;

  /// Drops the facts about temporaries that nothing fills or nothing reads.
  void prune();

  /// The contents of a facts section.
  std::string serialize() const;
  /// Directives that emit the section and return to the current one.
  std::string assembly() const;
  /// Fails unless a facts section starts as one of this format does.
  static void validate(llvm::StringRef Section, llvm::StringRef Origin);
  /// Adds the units in a facts section, which came from \p Origin.
  void merge(llvm::StringRef Section, llvm::StringRef Origin);
  void print(llvm::raw_ostream &OS) const;

  Location Here;
  /// Recorded in each new fact, as Here is.
  Breach Why = Breach::None;
  std::vector<Fact> Flows;
  std::vector<Site> Sites;
  std::vector<Function> Functions;
  llvm::DenseMap<Node, String> Names;

private:
  void add(cfi_fact_kind Kind, Node Dst, Node Src, uint32_t Key, uint16_t Pass);

  std::string Unit;
  llvm::StringMap<String> Interned;
  std::vector<llvm::StringRef> Strings;
  llvm::DenseSet<std::tuple<Node, Node, uint64_t>> Seen;
  llvm::DenseSet<Node> Temporaries;
};

} // namespace cfi

#endif
