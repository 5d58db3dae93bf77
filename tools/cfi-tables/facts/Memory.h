//===- Memory.h - Facts for conversions, loads and stores -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// While a pointer's type says where it points, it needs no token: the fields
// behind it are nodes already. It becomes tokens when that type is lost, and
// the tokens tie the memory to whatever type it is used as next.

#ifndef CFI_FACTS_MEMORY_H
#define CFI_FACTS_MEMORY_H

#include "facts/Cells.h"

#include <optional>

namespace cfi {

/// What is known of a word that a function computes.
struct Word {
  struct Source {
    Node Id;
    uint16_t Pass; ///< 0: the token Id itself, not what the node holds.
    /// The first breach since the word left the node, for the fact to record.
    Breach Why = Breach::None;
    Location Where = {};
  };

  using SourceList = llvm::SmallVector<Source, 2>;

  const CType *Type = nullptr; ///< As declared; null if that is not known.
  std::optional<Place> At;     ///< Where it points, if its type tells.
  SourceList Sources;
  /// More sources, which count unless the word proves not to be a function.
  SourceList IfCode = {};
  bool Fresh = false;    ///< May point to memory that was just allocated.
  bool Returned = false; ///< A call's result, which an allocator may have made.
  /// A parameter or a result that has not been through memory.
  bool Direct = false;
  bool Data = false; ///< A result that is declared, and not as a function.

  static Word of(Node Id) {
    Word W{nullptr, {}, {{Id, PassAll}}};
    W.Direct = true;
    return W;
  }
  static Word at(const Place &At) { return {nullptr, At, {}}; }
  /// Drops the tokens of other classes.
  void keep(uint16_t Pass);
  bool empty() const {
    return !At && Sources.empty() && IfCode.empty() && !Fresh;
  }
};

class Memory {
public:
  Memory(Facts &Out, Types &CTypes, Cells &Layout, bool Hosted)
      : Out(Out), CTypes(CTypes), Layout(Layout), Hosted(Hosted) {
    Layout.Reinterpreted = [this](const CType *To, const CType *From) {
      convert(tokens(convert({}, From)), To);
    };
  }

  /// The word as a value of type \p To. Without one, as tokens alone.
  Word convert(Word W, const CType *To = nullptr);
  /// The word, having gone through a breach at the current line.
  Word marked(Word W, Breach Why);
  /// The same, if to use the word as a \p To is to cast a function pointer.
  Word markCast(Word W, const CType *To);
  /// Either of two words.
  Word merge(Word A, Word B);
  /// The node \p Dst may hold the word.
  void assign(Node Dst, const Word &W);
  /// A node that holds the word: a new one called \p Name, if need be.
  Node nodeOf(const Word &W, const llvm::Twine &Name);

  /// The pointer as a pointer to the struct \p T.
  Word view(const Word &Pointer, const CType *T);
  /// The pointer, moved by a number of bytes.
  Word advance(Word Pointer, int64_t Bytes);
  /// The pointer, moved by any multiple of \p Stride.
  Word index(Word Pointer, uint64_t Stride);

  /// The node for part \p Key of each token in \p Pointer.
  Node loadPart(Node Pointer, uint32_t Key, uint16_t Pass = PassAll);
  void storePart(Node Pointer, uint32_t Key, const Word &W);

  Word load(const Word &Pointer, uint64_t Size);
  /// A load that may turn out to be of a function pointer.
  Word loadPointer(const Word &Pointer, Key Part = Retyped);
  void store(const Word &Pointer, uint64_t Size, const Word &W);
  void copy(const Word &To, const Word &From, uint64_t Size);

  /// What \p Origin holds may be in any function pointer reached from a place.
  void supply(const Place &At, uint64_t Size, Node Origin);

  /// Fields that are read and written only by key; see Rules::Split.
  llvm::DenseSet<Node> Keyed;

private:
  /// The addresses of the function pointers that an object starts with.
  static constexpr Key Leading = Key(Field - 1);

  bool isHandle(const CType *T) const {
    return T->Opaque && !Layout.TypedWords;
  }
  void copyLeading(const Word &To, const Word &From);
  Word tokens(Word W);
  Word interior(Word Pointer);
  llvm::SmallVector<Cell, 2> cellsAt(const Place &At, uint64_t Size);
  Word::SourceList slot(const Cell &C, bool InObject = false);
  const CType *codeAt(const CType *T);
  Word allocation(Word W, const CType *Pointer);
  Node addresses(const Word::Source &S);
  Word::SourceList address(Place At, const Cell &C);
  Word retype(Word Pointer, Key Part = Retyped);
  Node supplier(const CType *T);
  Node object(const CType *T);
  Node handle(const CType *T);
  const CType *recordBehind(const CType *Pointer);
  void share(const Word &Address, const CType *Record);
  uint32_t layoutKey(const CType *T, const Cell &C);
  Node disguise(const CType *Pointer);

  Facts &Out;
  Types &CTypes;
  Cells &Layout;
  const bool Hosted;
  llvm::DenseMap<const CType *, Node> Objects, Handles;
  llvm::DenseSet<const CType *> Supplied;
  llvm::DenseMap<std::pair<Node, uint32_t>, Node> Loaded, Filtered;
};

/// The nodes for functions, and for other words, in memory of no type.
Node untypedSlot(Facts &Out);
Node untypedWord(Facts &Out);
/// The tokens for all memory that is handled without a type.
Word::SourceList untypedMemory(Facts &Out);

} // namespace cfi

#endif
