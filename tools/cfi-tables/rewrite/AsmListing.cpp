//===- AsmListing.cpp - An assembly file, as the assembler sees it --------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The assembler cannot say where in a macro's definition an instruction came
// from. So we assemble a copy of the source with a directive of our own before
// each spelling, and note which of them ran last before each statement.

#include "rewrite/AsmListing.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCELFStreamer.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/AsmLexer.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCAsmParserExtension.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace cfi {
namespace {

constexpr StringLiteral TripleName = "x86_64-unknown-elf";
constexpr StringLiteral Marker = ".cfi_tables_spelling";

StringRef span(const AsmToken &First, const AsmToken &Last) {
  const char *Begin = First.getString().begin();
  return StringRef(Begin, Last.getString().end() - Begin);
}

void findSpellings(ArrayRef<AsmToken> Statement,
                   std::vector<AsmSpelling> &Found) {
  for (; Statement.size() >= 2 && Statement[1].is(AsmToken::Colon);
       Statement = Statement.drop_front(2))
    if (Statement[0].is(AsmToken::Integer))
      Found.push_back({span(Statement[0], Statement[1]), ""});

  ArrayRef<AsmToken> Rest = Statement;
  if (!Rest.empty() && Rest[0].getString().equals_insensitive("notrack"))
    Rest = Rest.drop_front();
  if (Rest.empty())
    return;
  std::string Mnemonic = Rest[0].getString().lower();
  bool Calls = is_contained({"call", "callq"}, Mnemonic);
  if (Rest.size() >= 3 && Rest[1].is(AsmToken::Star) &&
      (Calls || is_contained({"jmp", "jmpq"}, Mnemonic)))
    Found.push_back(
        {span(Statement[0], Rest.back()), span(Rest[2], Rest.back())});
  else if (Rest.size() == 1 ? is_contained({"ret", "retq"}, Mnemonic) : Calls)
    Found.push_back({span(Statement[0], Rest.back()), ""});
}

std::string markSpellings(StringRef Source, ArrayRef<AsmSpelling> Spellings) {
  std::string Marked;
  const char *Done = Source.begin();
  for (auto [Number, Spelling] : enumerate(Spellings)) {
    Marked.append(Done, Spelling.Text.begin());
    Marked += (Marker + " " + Twine(Number) + "; ").str();
    Done = Spelling.Text.begin();
  }
  return Marked.append(Done, Source.end());
}

/// Assembles for real, since conditionals may ask about the layout.
class Recorder : public MCELFStreamer, public MCAsmParserExtension {
public:
  template <typename... Ts>
  Recorder(AsmListing &Listing, Ts &&...Args)
      : MCELFStreamer(std::forward<Ts>(Args)...), Listing(Listing) {}

  void Initialize(MCAsmParser &Parser) override {
    MCAsmParserExtension::Initialize(Parser);
    Parser.addDirectiveHandler(
        Marker, {this, HandleDirective<Recorder, &Recorder::parseMarker>});
  }

  void emitLabel(MCSymbol *Symbol, SMLoc Loc) override {
    MCELFStreamer::emitLabel(Symbol, Loc);
    // The assembler's own labels, for `.` and for unwinding, have no place.
    if (!Loc.isValid())
      return;
    if (!Symbol->isTemporary())
      Owners[getCurrentSectionOnly()] = Symbol;
    AsmStatement &S = append(AsmStatement::Label, Loc);
    S.Symbol = Symbol;
    Listing.Begins[Symbol] = S.Position;
  }

  void emitInstruction(const MCInst &Inst,
                       const MCSubtargetInfo &STI) override {
    append(AsmStatement::Instruction, Inst.getLoc()).Inst = Inst;
    MCELFStreamer::emitInstruction(Inst, STI);
  }

  void emitValueImpl(const MCExpr *Value, unsigned Size, SMLoc Loc) override {
    append(AsmStatement::Word, Loc).Value = Value;
    MCELFStreamer::emitValueImpl(Value, Size, Loc);
  }

  void emitBytes(StringRef Data) override {
    const AsmSection &Section = Listing.Sections[getCurrentSectionOnly()];
    if (Section.empty() || Section.back().Kind != AsmStatement::Bytes)
      append(AsmStatement::Bytes, SMLoc());
    MCELFStreamer::emitBytes(Data);
  }

  void emitAssignment(MCSymbol *Symbol, const MCExpr *Value) override {
    if (!Symbol->isVariable())
      Listing.Aliases.push_back(Symbol);
    MCELFStreamer::emitAssignment(Symbol, Value);
  }

  void emitELFSize(MCSymbol *Symbol, const MCExpr *Value) override {
    Listing.Ends[Symbol] = Position;
    MCELFStreamer::emitELFSize(Symbol, Value);
  }

  void emitAssemblerFlag(MCAssemblerFlag Flag) override {
    if (is_contained({MCAF_Code16, MCAF_Code32, MCAF_Code64}, Flag))
      Is64Bit = Flag == MCAF_Code64;
    MCELFStreamer::emitAssemblerFlag(Flag);
  }

private:
  bool parseMarker(StringRef, SMLoc) {
    int64_t Number;
    if (getParser().parseAbsoluteExpression(Number) || parseEOL())
      return true;
    if (static_cast<uint64_t>(Number) >= Listing.Spellings.size())
      return TokError(Marker + " is reserved");
    Pending = Number;
    return false;
  }

  AsmStatement &append(AsmStatement::KindTy Kind, SMLoc Loc) {
    const SourceMgr &Sources = getSourceManager();
    const MemoryBuffer *Main = Sources.getMemoryBuffer(Sources.getMainFileID());
    if (Loc.getPointer() >= Main->getBufferStart() &&
        Loc.getPointer() < Main->getBufferEnd())
      Line = Sources.FindLineNumber(Loc, Sources.getMainFileID());

    AsmStatement &S = Listing.Sections[getCurrentSectionOnly()].emplace_back();
    S.Kind = Kind;
    S.Is64Bit = Is64Bit;
    S.Section = getCurrentSectionOnly();
    S.Owner = Owners.lookup(S.Section);
    S.Position = Position++;
    S.Line = Line;
    S.Spelling = std::exchange(Pending, std::nullopt);
    if (S.Spelling)
      S.Expansion = Listing.Spellings[*S.Spelling].Expansions++;
    return S;
  }

  AsmListing &Listing;
  DenseMap<const MCSection *, const MCSymbol *> Owners;
  std::optional<unsigned> Pending;
  unsigned Position = 0;
  unsigned Line = 1;
  bool Is64Bit = true;
};

/// Warnings are left to the run that makes the object.
void stopAtError(const SMDiagnostic &D) {
  if (D.getKind() == SourceMgr::DK_Error)
    fatal(D.getFilename() + ":" + Twine(D.getLineNo()) + ": " + D.getMessage());
}

} // namespace

/// What the listing's symbols and expressions live in.
struct AsmListing::Assembler {
  const Target &X86 = x86Target();
  MCTargetOptions Options;
  std::unique_ptr<MCRegisterInfo> Registers{X86.createMCRegInfo(TripleName)};
  std::unique_ptr<MCInstrInfo> Instructions{X86.createMCInstrInfo()};
  std::unique_ptr<MCAsmInfo> Info{
      X86.createMCAsmInfo(*Registers, TripleName, Options)};
  std::unique_ptr<MCSubtargetInfo> Subtarget{
      X86.createMCSubtargetInfo(TripleName, "", "")};
  SourceMgr Sources;
  MCContext Context{Triple(TripleName), Info.get(), Registers.get(),
                    Subtarget.get(),    &Sources,   &Options};
  std::unique_ptr<MCObjectFileInfo> Format{
      X86.createMCObjectFileInfo(Context, /*PIC=*/false)};
  raw_null_ostream Nowhere;
  std::unique_ptr<Recorder> Streamer;
  DenseMap<unsigned, Gpr> Gprs;
};

AsmListing::AsmListing(StringRef Source, StringRef Name,
                       ArrayRef<std::string> IncludeDirs)
    : Origins{{1, {Name, 1}}}, MC(std::make_unique<Assembler>()) {
  scan(Source);
  MC->Sources.AddNewSourceBuffer(
      MemoryBuffer::getMemBufferCopy(markSpellings(Source, Spellings), Name),
      SMLoc());
  MC->Sources.setIncludeDirs(IncludeDirs);
  MC->Context.setDiagnosticHandler(
      [](const SMDiagnostic &D, auto &&...) { stopAtError(D); });
  MC->Context.setObjectFileInfo(MC->Format.get());

  std::unique_ptr<MCAsmBackend> Backend(
      MC->X86.createMCAsmBackend(*MC->Subtarget, *MC->Registers, MC->Options));
  auto Writer = Backend->createObjectWriter(MC->Nowhere);
  MC->Streamer = std::make_unique<Recorder>(
      *this, MC->Context, std::move(Backend), std::move(Writer),
      std::unique_ptr<MCCodeEmitter>(
          MC->X86.createMCCodeEmitter(*MC->Instructions, MC->Context)));
  std::unique_ptr<MCAsmParser> Parser(
      createMCAsmParser(MC->Sources, MC->Context, *MC->Streamer, *MC->Info));
  std::unique_ptr<MCTargetAsmParser> X86Parser(MC->X86.createMCAsmParser(
      *MC->Subtarget, *Parser, *MC->Instructions, MC->Options));
  Parser->setTargetParser(*X86Parser);
  MC->Streamer->Initialize(*Parser);
  if (Parser->Run(/*NoInitialTextSection=*/false, /*NoFinalize=*/true))
    fatal(Name + ": cannot be assembled");

  for (const MCRegisterClass &Class : MC->Registers->regclasses()) {
    if (MC->Registers->getRegClassName(&Class) != StringRef("GR64"))
      continue;
    for (MCPhysReg Reg : Class) {
      unsigned Encoding = MC->Registers->getEncodingValue(Reg);
      if (Encoding < NumGprs && registerName(Reg) != "RIP")
        for (MCPhysReg Part : MC->Registers->subregs_inclusive(Reg))
          MC->Gprs[Part] = static_cast<Gpr>(Encoding);
    }
  }
}

AsmListing::~AsmListing() = default;

/// Finds the spellings and the line markers.
void AsmListing::forEachStatement(
    StringRef Source, function_ref<void(ArrayRef<AsmToken>)> Visit) const {
  SmallVector<AsmToken> Tokens;
  AsmLexer Lexer(*MC->Info);
  Lexer.setBuffer(Source);
  do {
    const AsmToken &Token = Lexer.Lex();
    if (Token.is(AsmToken::Comment))
      continue;
    if (Token.isNot(AsmToken::EndOfStatement) && Token.isNot(AsmToken::Eof)) {
      Tokens.push_back(Token);
      continue;
    }
    Visit(Tokens);
    Tokens.clear();
  } while (Lexer.isNot(AsmToken::Eof));
}

void AsmListing::scan(StringRef Source) {
  SourceMgr Lines;
  Lines.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(Source), SMLoc());
  forEachStatement(Source, [&](ArrayRef<AsmToken> Tokens) {
    if (Tokens.size() >= 3 && Tokens[0].is(AsmToken::HashDirective))
      Origins[Lines.FindLineNumber(Tokens[0].getLoc()) + 1] = {
          Tokens[2].getStringContents(), Tokens[1].getIntVal()};
    findSpellings(Tokens, Spellings);
  });
}

std::pair<StringRef, unsigned> AsmListing::place(const AsmStatement &S) const {
  const auto &[Line, Origin] = *std::prev(Origins.upper_bound(S.Line));
  return {Origin.first, Origin.second + S.Line - Line};
}

ArrayRef<AsmStatement> AsmListing::from(const MCSymbol *Label) const {
  auto Begin = Begins.find(Label);
  if (Begin == Begins.end())
    return {};
  ArrayRef<AsmStatement> Section = Sections.find(&Label->getSection())->second;
  return {partition_point(Section,
                          [&](const AsmStatement &S) {
                            return S.Position < Begin->second;
                          }),
          Section.end()};
}

const MCInstrDesc &AsmListing::describe(const MCInst &Inst) const {
  return MC->Instructions->get(Inst.getOpcode());
}

StringRef AsmListing::opcodeName(const MCInst &Inst) const {
  return MC->Instructions->getName(Inst.getOpcode());
}

std::optional<Gpr> AsmListing::gpr(MCRegister Reg) const {
  auto Found = MC->Gprs.find(Reg);
  return Found == MC->Gprs.end() ? std::nullopt : std::optional(Found->second);
}

StringRef AsmListing::registerName(MCRegister Reg) const {
  return MC->Registers->getName(Reg);
}

bool AsmListing::isIndirect(const AsmStatement &S) const {
  return S.Kind == AsmStatement::Instruction && S.Is64Bit &&
         is_contained({"CALL64r", "CALL64m", "JMP64r", "JMP64m"},
                      opcodeName(S.Inst).split('_').first);
}

bool AsmListing::isReturn(const AsmStatement &S) const {
  return S.Kind == AsmStatement::Instruction && S.Is64Bit &&
         is_contained({"RET64", "RETI64"}, opcodeName(S.Inst));
}

bool AsmListing::isZeroing(const MCInst &Inst) const {
  return is_contained({"XOR32rr", "XOR64rr", "SUB32rr", "SUB64rr"},
                      opcodeName(Inst)) &&
         Inst.getOperand(1).getReg() == Inst.getOperand(2).getReg();
}

bool AsmListing::endsPath(const MCInst &Inst) const {
  StringRef Opcode = opcodeName(Inst);
  return describe(Inst).isBarrier() || describe(Inst).isReturn() ||
         Opcode.starts_with("SYSRET") || Opcode == "TRAP";
}

const MCSymbol *AsmListing::directTarget(const AsmStatement &S) const {
  if (S.Kind != AsmStatement::Instruction || S.Inst.getNumOperands() == 0)
    return nullptr;
  const MCInstrDesc &Desc = describe(S.Inst);
  if (Desc.operands().empty() ||
      Desc.operands()[0].OperandType != MCOI::OPERAND_PCREL ||
      !S.Inst.getOperand(0).isExpr())
    return nullptr;
  const MCSymbolRefExpr *Ref = referenceIn(S.Inst.getOperand(0).getExpr());
  return Ref ? &Ref->getSymbol() : nullptr;
}

bool isGlobal(const MCSymbol *Symbol) {
  const auto *Elf = cast<MCSymbolELF>(Symbol);
  return Elf->isBindingSet() && Elf->getBinding() != ELF::STB_LOCAL;
}

const MCSymbolRefExpr *referenceIn(const MCExpr *E) {
  if (const auto *Ref = dyn_cast<MCSymbolRefExpr>(E)) {
    const MCSymbol &Symbol = Ref->getSymbol();
    if (Symbol.isVariable() && !isGlobal(&Symbol))
      return referenceIn(Symbol.getVariableValue(/*SetUsed=*/false));
    return Ref;
  }
  const auto *Binary = dyn_cast<MCBinaryExpr>(E);
  if (!Binary)
    return nullptr;
  const MCSymbolRefExpr *Left = referenceIn(Binary->getLHS());
  return Left || Binary->getOpcode() == MCBinaryExpr::Sub
             ? Left
             : referenceIn(Binary->getRHS());
}

} // namespace cfi
