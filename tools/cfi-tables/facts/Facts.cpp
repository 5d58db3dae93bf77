//===- Facts.cpp - What one unit says about its pointers ------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A serialized unit is a header, four arrays of records and NUL-terminated
// strings.

#include "facts/Facts.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace cfi {
namespace {

constexpr uint32_t Magic = 0x54434146;

struct Header {
  uint32_t Magic, Version;
  uint32_t Flows, Sites, Functions, Names, Text;
};

struct NameRecord {
  Node Id;
  uint64_t Name;
};

template <typename T> void append(std::string &Out, ArrayRef<T> Records) {
  Out.append(reinterpret_cast<const char *>(Records.data()),
             Records.size() * sizeof(T));
}

[[noreturn]] void damaged(StringRef Origin) {
  fatal(Origin + ": its flow facts are damaged; rebuild it");
}

template <typename T>
std::vector<T> take(StringRef &In, size_t Count, StringRef Origin) {
  if (Count > In.size() / sizeof(T))
    damaged(Origin);
  std::vector<T> Records(Count);
  llvm::copy(In.take_front(Count * sizeof(T)),
             reinterpret_cast<char *>(Records.data()));
  In = In.drop_front(Count * sizeof(T));
  return Records;
}

} // namespace

std::string partName(uint32_t Key) {
  switch (Key) {
  case Pointee:
    return "";
  case Interior:
    return "(fields)";
  case Varargs:
    return "(...)";
  case AssemblyData:
    return "(assembly)";
  case Exported:
    return "(exported)";
  case Passed:
    return "(passed)";
  case Supplies:
    return "(supplies)";
  case Retyped:
    return "(first)";
  case Bare:
    return "(bare)";
  case Viewer:
    return " *";
  case Tables:
    return "(tables)";
  case Parent:
    return "(parent)";
  case Children:
    return "(children)";
  case Receivers:
    return "(receivers)";
  case Namesakes:
    return "(namesakes)";
  case DeviceResult:
    return "(device)";
  case Result:
    return "()";
  case Result + 1:
    return "().second";
  default:
    if (Key >= Method)
      return "[method]";
    if (Key >= DeviceArgument && Key < Alike)
      return "(device " + utostr(Key - DeviceArgument) + ")";
    if (Key >= Alike && Key < Field)
      return "(first)";
    return Key < Field ? "(" + utostr(Key - Argument) + ")"
                       : "+" + utostr(Key - Field);
  }
}

Node nodeId(const Twine &Name, cfi_class Class) {
  SmallString<128> Buffer;
  return xxh3_64bits(Name.toStringRef(Buffer)) << CFI_CLASS_BITS | Class;
}

std::string indexAlias(Node Id) { return IndexPrefix + utohexstr(Id, true); }

void Facts::name(Node Id, const Twine &Name) {
  auto [It, New] = Names.try_emplace(Id);
  if (New)
    It->second = intern(Name.str());
}

Node Facts::named(const Twine &Name, cfi_class Class) {
  Node Id = nodeId(Name, Class);
  name(Id, Name);
  return Id;
}

Node Facts::function(StringRef Symbol, bool Local) {
  Node Id = nodeId(Symbol + "()" + (Local ? Unit.c_str() : ""), CFI_CLASS_CODE);
  name(Id, Symbol);
  return Id;
}

Node Facts::variable(StringRef Symbol, bool Local) {
  Node Id = nodeId(Symbol + "=" + (Local ? Unit.c_str() : ""));
  name(Id, Symbol);
  return Id;
}

Node Facts::temporary(const Twine &Name) {
  Node Id = nodeId(Unit + "%" + Twine(Temporaries.size()));
  Temporaries.insert(Id);
  name(Id, Name);
  return Id;
}

Node Facts::section(StringRef Name) {
  bool Runs = Name.starts_with(".init_array") || Name.starts_with(".ctors") ||
              Name.starts_with(".fini_array") || Name.starts_with(".dtors");
  return Runs ? named("<constructors>") : named("<section " + Name + ">");
}

Node Facts::part(Node Whole, uint32_t Key) {
  Node Id = cfi_flow_part(Whole, Key);
  if (!Names.count(Id))
    name(Id, nameOf(Whole) + partName(Key));
  return Id;
}

void Facts::add(cfi_fact_kind Kind, Node Dst, Node Src, uint32_t Key,
                uint16_t Pass) {
  if (Kind == CFI_FACT_COPY && Dst == Src && Pass)
    return;
  if (Seen.insert({Dst, Src, uint64_t(Key) << 32 | Kind << 16 | Pass}).second)
    Flows.push_back({{Dst, Src, Key, uint16_t(Kind), Pass}, Here, Why});
}

void Facts::redirect(Site &S, Node Callee) {
  // Profiles and backtraces show the readable part. It does not identify the
  // set: units may know one node by different names. thunkLabel() reads the
  // end.
  std::string Thunk = ThunkPrefix;
  for (char C : nameOf(Callee).take_front(64))
    if (isAlnum(C) || C == '_' || C == '.')
      Thunk += C;
  Thunk += "." + utohexstr(S.Type, true) + "." + utohexstr(Callee, true);
  mention(Callee);
  S.Callee = Callee;
  S.Thunk = intern(Thunk);
}

StringRef Facts::site(Node Callee, uint32_t Type, StringRef Function) {
  Sites.push_back({0, Type, 0, intern(Function), Here});
  redirect(Sites.back(), Callee);
  return text(Sites.back().Thunk);
}

String Facts::intern(StringRef Text) {
  auto [It, New] = Interned.try_emplace(Text, Strings.size());
  if (New)
    Strings.push_back(It->getKey());
  return It->second;
}

std::string Facts::describe(Location At) const {
  return (text(At.File) + (At.Line ? ":" + Twine(At.Line) : Twine())).str();
}

void Facts::prune() {
  for (size_t Before = 0; Before != Flows.size();) {
    Before = Flows.size();
    DenseSet<Node> Filled, Read;
    for (const Site &S : Sites)
      Read.insert(S.Callee);
    for (const Fact &Each : Flows) {
      const cfi_fact &F = Each.Flow;
      (F.cf_kind == CFI_FACT_STORE ? Read : Filled).insert(F.cf_dst);
      Read.insert(F.cf_src);
      if (F.cf_kind == CFI_FACT_TOKEN) // Reachable through its address.
        Filled.insert(F.cf_src);
    }
    auto Idle = [&](Node Id) {
      return Temporaries.contains(Id) &&
             !(Filled.contains(Id) && Read.contains(Id));
    };
    erase_if(Flows, [&](const Fact &F) {
      return Idle(F.Flow.cf_dst) || Idle(F.Flow.cf_src);
    });
  }
}

std::string Facts::serialize() const {
  // Number the strings anew, to leave out those that nothing uses.
  std::string Text(1, '\0');
  DenseMap<String, String> Numbers{{0, 0}};
  auto Keep = [&](String &S) {
    auto [It, New] = Numbers.try_emplace(S, Numbers.size());
    if (New)
      (Text += text(S)) += '\0';
    S = It->second;
  };
  std::vector<NameRecord> NameRecords;
  DenseSet<Node> Mentioned;
  auto Mention = [&](Node Id) {
    if (String Name = Names.lookup(Id); Mentioned.insert(Id).second) {
      Keep(Name);
      NameRecords.push_back({Id, Name});
    }
  };

  std::vector<Fact> FlowRecords = Flows;
  for (Fact &F : FlowRecords) {
    Keep(F.At.File);
    Mention(F.Flow.cf_dst);
    Mention(F.Flow.cf_src);
  }
  std::vector<Site> SiteRecords = Sites;
  for (Site &S : SiteRecords) {
    for (String *Field : {&S.Thunk, &S.Function, &S.At.File})
      Keep(*Field);
    Mention(S.Callee);
  }
  std::vector<Function> FunctionRecords = Functions;
  for (Function &F : FunctionRecords) {
    Keep(F.Symbol);
    Keep(F.Signature);
  }

  std::string Out;
  append<Header>(Out,
                 Header{Magic, CFI_FORMAT_VERSION, uint32_t(Flows.size()),
                        uint32_t(Sites.size()), uint32_t(Functions.size()),
                        uint32_t(NameRecords.size()), uint32_t(Text.size())});
  append<Fact>(Out, FlowRecords);
  append<Site>(Out, SiteRecords);
  append<Function>(Out, FunctionRecords);
  append<NameRecord>(Out, NameRecords);
  return Out + Text;
}

std::string Facts::assembly() const {
  std::string Out = "\n.pushsection " + std::string(FactsSection) +
                    ",\"\",@progbits\n.ascii \"";
  for (unsigned char C : serialize())
    if (isAlnum(C) || C == '_')
      Out += char(C);
    else
      Out += {'\\', char('0' + (C >> 6)), char('0' + (C >> 3 & 7)),
              char('0' + (C & 7))};
  return Out + "\"\n.popsection\n";
}

void Facts::validate(StringRef In, StringRef Origin) {
  if (In.empty())
    return;
  Header H = take<Header>(In, 1, Origin)[0];
  if (H.Magic != Magic)
    damaged(Origin);
  if (H.Version != CFI_FORMAT_VERSION)
    fatal(Origin + ": has flow facts of format " + Twine(H.Version) + ", not " +
          Twine(CFI_FORMAT_VERSION) + "; rebuild it with this cfi-tables");
}

void Facts::merge(StringRef In, StringRef Origin) {
  while (!In.empty()) {
    validate(In, Origin);
    Header H = take<Header>(In, 1, Origin)[0];
    auto NewFlows = take<Fact>(In, H.Flows, Origin);
    auto NewSites = take<Site>(In, H.Sites, Origin);
    auto NewFunctions = take<Function>(In, H.Functions, Origin);
    auto NewNames = take<NameRecord>(In, H.Names, Origin);
    auto Text = take<char>(In, H.Text, Origin);

    std::vector<String> Numbers;
    for (StringRef Rest(Text.data(), Text.size()); !Rest.empty();) {
      auto [First, Others] = Rest.split('\0');
      Numbers.push_back(intern(First));
      Rest = Others;
    }
    auto Number = [&](uint64_t S) {
      if (S >= Numbers.size())
        damaged(Origin);
      return Numbers[S];
    };
    // The two largest ids are DenseMap's own marks.
    auto Checked = [&](Node Id) {
      if (Id >= ~Node(1))
        damaged(Origin);
      return Id;
    };

    for (const Fact &Each : NewFlows) {
      const cfi_fact &F = Each.Flow;
      if (F.cf_kind > CFI_FACT_STORE || Each.Why > Breach::Assembly)
        damaged(Origin);
      Here = {Number(Each.At.File), Each.At.Line};
      Why = Each.Why;
      add(cfi_fact_kind(F.cf_kind), Checked(F.cf_dst), Checked(F.cf_src),
          F.cf_key, F.cf_pass);
    }
    for (const Site &S : NewSites)
      Sites.push_back({Checked(S.Callee),
                       S.Type,
                       Number(S.Thunk),
                       Number(S.Function),
                       {Number(S.At.File), S.At.Line}});
    for (const Function &F : NewFunctions)
      Functions.push_back({Checked(F.Id), Number(F.Symbol), F.Type, F.Flags,
                           Number(F.Signature)});
    for (const NameRecord &N : NewNames) {
      // A unit without a struct's debug information names fields by offset.
      String Name = Number(N.Name), &Known = Names[Checked(N.Id)];
      if (!Known || text(Known).contains('+'))
        Known = Name;
    }
  }
  Here = {};
  Why = Breach::None;
}

void Facts::print(raw_ostream &OS) const {
  for (const Fact &Each : Flows) {
    const cfi_fact &F = Each.Flow;
    if (F.cf_kind == CFI_FACT_COPY && !F.cf_pass)
      continue;
    StringRef Dst = nameOf(F.cf_dst), Src = nameOf(F.cf_src);
    OS << describe(Each.At) << ": ";
    if (F.cf_kind == CFI_FACT_STORE)
      OS << "(*" << Dst << ")" << partName(F.cf_key) << " = " << Src;
    else if (F.cf_kind == CFI_FACT_LOAD)
      OS << Dst << " = (*" << Src << ")" << partName(F.cf_key);
    else
      OS << Dst << (F.cf_kind == CFI_FACT_TOKEN ? " = &" : " = ") << Src;
    OS << "\n";
  }
  for (const Site &S : Sites)
    OS << describe(S.At) << ": " << text(S.Function) << " calls through "
       << nameOf(S.Callee) << "\n";
}

} // namespace cfi
