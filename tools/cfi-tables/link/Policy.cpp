//===- Policy.cpp - The sets, tables and indexes of one binary ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "link/Policy.h"
#include "link/Linked.h"
#include "rewrite/Retpoline.h"
#include "security/cfi/cfi_table.h"
#include "solve/Boundary.h"
#include "solve/Solution.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Endian.h"

#include <map>

using namespace llvm;

namespace cfi {

/// Gives each target an index, and a slot in each of its tables.
static void fillTables(Policy &P, ArrayRef<uint32_t> FixedIndexes) {
  std::vector<SmallVector<uintptr_t *>> TablesOf(P.Targets.size());
  for (Policy::Table &T : P.Tables) {
    size_t Slots = cfi_table_slots_for(T.Members.size());
    T.Words.resize(1 + Slots);
    uintptr_t *Table = cfi_table_init(T.Words.data(), Slots);
    for (uint32_t Member : T.Members)
      TablesOf[Member].push_back(Table);
  }

  // The hardest to place go first: those with no choice, then with most tables.
  auto Order = to_vector(seq<uint32_t>(P.Targets.size()));
  stable_sort(Order, [&](uint32_t A, uint32_t B) {
    return std::pair(!P.Targets[A].Index, TablesOf[A].size()) >
           std::pair(!P.Targets[B].Index, TablesOf[B].size());
  });
  for (uint32_t N : Order) {
    Policy::Target &T = P.Targets[N];
    if (T.Index)
      T.Index =
          cfi_table_choose_index(T.Id, TablesOf[N].data(), TablesOf[N].size());
    for (uintptr_t *Table : TablesOf[N])
      Table[cfi_table_place(Table, T.Index.value_or(FixedIndexes[N]))] = N + 1;
  }
}

Policy::Policy(const Facts &All, const Linked &Draft, const Solution *Solved)
    : Retpolines(Draft.symbol(RetpolineSymbol)) {
  DenseMap<Node, uint32_t> ById;
  DenseMap<uint64_t, uint32_t> ByAddress;
  std::map<uint32_t, uint32_t> OfType;
  std::vector<uint32_t> FixedIndexes;
  std::map<uint32_t, std::vector<Node>> Lent;
  std::vector<Node> AllLent;
  if (Solved)
    AllLent = Solved->tokens(lentCode());
  for (const Function &F : All.Functions) {
    if (binary_search(AllLent, F.Id))
      Lent[F.Type].push_back(F.Id);
    bool Local = F.Flags & Function::Local;
    Target T{F.Id, Local ? indexAlias(F.Id) : All.text(F.Symbol).str(),
             Local ? unsigned(-CFI_INDEX_OFFSET) : 0, false, std::nullopt};
    const Linked::Symbol *S = Draft.symbol(T.Symbol);
    static const Linked::Symbol Import{/*Defined=*/false, /*Code=*/true};
    if (!S && !Solved && F.Flags & Function::Weak &&
        F.Flags & Function::Tentative)
      S = &Import;
    if (!S || !(F.Flags & Function::Taken ||
                (F.Flags & Function::Tentative && S->Code)))
      continue;

    uint32_t Position = Targets.size(), Index = 0;
    if (S->Defined && S->Code && !S->IFunc) {
      uint64_t Entry = S->FileOffset + T.Bias;
      const char *Before = Draft.bytes().data() + Entry - 8;
      Index = support::endian::read32le(Before + 4);
      T.Direct = !S->Exported || !Draft.section(".interp").empty();
      // Another name for a target shares its index and its slots.
      Position = ByAddress.try_emplace(Entry, Position).first->second;
      if (Position == Targets.size() && Solved &&
          support::endian::read32le(Before) == CFI_PREFIX_NOP)
        T.Index = 0;
    }
    OfType[F.Type] += Position == Targets.size();
    ById[F.Id] = Position;
    Targets.push_back(std::move(T));
    FixedIndexes.push_back(Index);
  }

  std::map<std::pair<Node, uint32_t>, const Site *> Distinct;
  for (const Site &S : All.Sites)
    Distinct.try_emplace({S.Callee, S.Type}, &S);
  std::map<std::vector<uint32_t>, uint32_t> ByMembers;
  for (const Site *Example : make_second_range(Distinct)) {
    std::vector<Node> Tokens;
    if (Solved)
      Tokens = Solved->tokens(Example->Callee);
    bool Foreign = binary_search(Tokens, foreignCode());
    if (Foreign)
      append_range(Tokens, Lent[Example->Type]);
    std::vector<uint32_t> Members;
    for (Node Token : Tokens)
      if (auto It = ById.find(Token); It != ById.end())
        Members.push_back(It->second);
    sort(Members);
    Members.erase(std::unique(Members.begin(), Members.end()), Members.end());

    auto [It, New] = ByMembers.try_emplace(Members, Tables.size());
    if (New)
      Tables.push_back({Members, {}});
    // Assembly has no type to match, so a signature would tell it nothing new.
    Sets.push_back(
        {Example, It->second,
         Example->Type ? OfType[Example->Type] : uint32_t(Members.size()),
         Foreign});
  }
  fillTables(*this, FixedIndexes);
}

} // namespace cfi
