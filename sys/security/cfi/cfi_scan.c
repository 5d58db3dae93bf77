/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Learns what a module's foreign code can do, in the terms of cfi_door.h.
 *
 * A module is a relocatable object, so every symbol that it uses and every
 * address that it takes has a relocation.  Those are noted as the linker
 * applies them, and then read beside the symbol table.  All of a module is
 * foreign, unless it has symbols that mark a vendor's parts.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kobj.h>
#include <sys/linker.h>

#include <machine/cpu.h>
#include <machine/elf.h>

#include "cfi_internal.h"

#define EVERY_CLASS ((1u << (1u << CFI_CLASS_BITS)) - 1)

/* leaq disp32(%rip), %reg: the two bytes before the displacement. */
#define LEA_OPCODE	0x8d
#define MODRM_NOT_REG	0xc7
#define MODRM_RIP	0x05
#define DESCRIPTOR_NAME "_desc"

struct relocation {
	uintptr_t where;
	uintptr_t section; /* where that starts */
	uint32_t symbol;
	uint32_t type;
};

/* What has been settled about a symbol. */
enum {
	IMPORTED = 1,
	CLASSIFIED = 2,
	IS_FUNCTION = 4,
};

struct extent {
	uintptr_t start;
	size_t size;
	bool is_function;
};

struct scan {
	linker_file_t lf;
	const Elf_Sym *symbols;
	size_t nsymbols;
	caddr_t names;
	uint8_t *marks;			   /* by symbol */
	bool *has_code;			   /* by section */
	CFI_VECTOR(struct extent) extents; /* of what is in those; sorted */
	cfi_addresses_t begins, ends;	   /* of a vendor's parts; sorted */
	struct cfi_findings *found;
};

/* Under the kernel linker's lock. */
static CFI_VECTOR(struct relocation) relocations;
static bool noting;

/* An Elf_Rela starts as an Elf_Rel does. */
void
cfi_scan_note(Elf_Addr base, const Elf_Rel *rel)
{
	struct relocation noted = { base + rel->r_offset, base,
		ELF_R_SYM(rel->r_info), ELF_R_TYPE(rel->r_info) };

	if (noting)
		CFI_VECTOR_PUSH(&relocations, noted);
}

/* How many elements of a sorted array start at or below an address. */
static size_t
rank(const void *array, size_t count, size_t size, uintptr_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (*(const uintptr_t *)((const char *)array + middle * size) <=
		    address)
			low = middle + 1;
		else
			count = middle;
	}
	return (low);
}
#define RANK(v, address) rank((v)->at, (v)->count, sizeof(*(v)->at), (address))
#define SORT(v)		 qsort((v)->at, (v)->count, sizeof(*(v)->at), cfi_compare_words)

static const char *
name_of(const struct scan *scan, const Elf_Sym *symbol)
{
	return (scan->names + symbol->st_name);
}

static bool
is_defined(const Elf_Sym *symbol)
{
	return (symbol->st_shndx != SHN_UNDEF);
}

static bool
is_function(const Elf_Sym *symbol)
{
	return (is_defined(symbol) &&
	    (ELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
		ELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC));
}

/* Whether an address of the module's own is in its foreign part. */
static bool
is_foreign(const struct scan *scan, uintptr_t address)
{
	return (scan->begins.count == 0 ||
	    RANK(&scan->begins, address) > RANK(&scan->ends, address));
}

static void
index_symbols(struct scan *scan)
{
	const Elf_Sym *symbol, *end = scan->symbols + scan->nsymbols;

	for (symbol = scan->symbols; symbol < end; symbol++) {
		const char *name = name_of(scan, symbol);

		scan->has_code[symbol->st_shndx] |= is_function(symbol);
		if (strncmp(name, CFI_VENDOR_BEGIN, strlen(CFI_VENDOR_BEGIN)) ==
		    0)
			CFI_VECTOR_PUSH(&scan->begins, symbol->st_value);
		if (strncmp(name, CFI_VENDOR_END, strlen(CFI_VENDOR_END)) == 0)
			CFI_VECTOR_PUSH(&scan->ends, symbol->st_value);
	}
	for (symbol = scan->symbols; symbol < end; symbol++) {
		struct extent extent = { symbol->st_value, symbol->st_size,
			ELF_ST_TYPE(symbol->st_info) != STT_OBJECT };

		if (scan->has_code[symbol->st_shndx] && extent.size > 0)
			CFI_VECTOR_PUSH(&scan->extents, extent);
	}
	SORT(&scan->begins);
	SORT(&scan->ends);
}

/* The start of a record in .eh_frame: of a function's FDE, or of a CIE. */
struct frame {
	uint32_t length;
	uint32_t back_to_cie; /* from here; 0 in a CIE */
};

/* Only what lies below limit is known to be mapped. */
static bool
is_cie(uintptr_t address, uintptr_t limit)
{
	const struct frame *frame = (const void *)address;
	const char *version = (const char *)(frame + 1);

	return (address + sizeof(*frame) + 2 <= limit && frame->length != 0 &&
	    frame->back_to_cie == 0 && (version[0] == 1 || version[0] == 3) &&
	    (version[1] == 'z' || version[1] == '\0'));
}

/*
 * Unwind tables refer to every function without taking its address, and give
 * the extents of those that have lost their symbols.  The linker keeps
 * sections' names to itself, so the tables are known by their chain of records.
 */
static void
index_frames(struct scan *scan)
{
	uintptr_t section = 0, at = 0;

	for (uint32_t i = 0; i < relocations.count; i++) {
		struct relocation *r = &relocations.at[i];
		const struct frame *frame = (const struct frame *)r->where - 1;
		uintptr_t from = (uintptr_t)&frame->back_to_cie;
		struct extent extent = { .is_function = true };

		if (r->section != section)
			at = section = r->section;
		if (!is_cie(section, r->where))
			continue;
		while (at < (uintptr_t)frame)
			at += sizeof(uint32_t) +
			    ((const struct frame *)at)->length;
		if (at != (uintptr_t)frame ||
		    frame->back_to_cie > from - section ||
		    !is_cie(from - frame->back_to_cie, r->where))
			continue;
		if (r->type == R_X86_64_64) {
			extent.start = ((const uintptr_t *)r->where)[0];
			extent.size = ((const size_t *)r->where)[1];
		} else {
			extent.start = ((const int32_t *)r->where)[0] +
			    (r->type == R_X86_64_32S ? 0 : r->where);
			extent.size = ((const uint32_t *)r->where)[1];
		}
		CFI_VECTOR_PUSH(&scan->extents, extent);
		*r = (struct relocation){ r->where, section, STN_UNDEF,
			R_X86_64_NONE };
	}
}

static bool
exports_function(linker_file_t lf, uintptr_t address)
{
	const Elf_Sym *symbols;

	if (lf == linker_kernel_file)
		return (
		    address >= (uintptr_t)btext && address < (uintptr_t)etext);
	if (address - (uintptr_t)lf->address >= lf->size)
		return (false);
	for (long i = cfi_scan_symbols(lf, &symbols); i-- > 0;)
		if (symbols[i].st_value == address && is_function(&symbols[i]))
			return (true);
	return (false);
}

/*
 * A switch's table has relocations too, but into the middle of a function.  In
 * code that no symbol or frame spans, the two cannot be told apart.
 */
static bool
is_entry(struct scan *scan, const struct relocation *r, uintptr_t address)
{
	const Elf_Sym *symbol = &scan->symbols[r->symbol];
	const struct extent *extent;
	uint8_t *marks = &scan->marks[r->symbol];
	size_t before;

	if (!is_defined(symbol)) {
		for (int i = 0; !(*marks & CLASSIFIED) && i < scan->lf->ndeps;
		    i++)
			if (exports_function(scan->lf->deps[i], address))
				*marks |= IS_FUNCTION;
		*marks |= CLASSIFIED;
		return (*marks & IS_FUNCTION);
	}
	if (!scan->has_code[symbol->st_shndx])
		return (false);
	if (is_function(symbol) && symbol->st_value == address)
		return (true);
	if ((before = RANK(&scan->extents, address)) == 0)
		return (true);
	extent = &scan->extents.at[before - 1];
	return (address == extent->start ?
		extent->is_function :
		address - extent->start >= extent->size);
}

/* The address that a relocation hands to the code; 0 for a call or a jump. */
static uintptr_t
address_taken(const struct relocation *r)
{
	const uint8_t *bytes = (const uint8_t *)r->where;

	switch (r->type) {
	case R_X86_64_64:
		return (*(const uintptr_t *)bytes);
	case R_X86_64_32S:
		return (*(const int32_t *)bytes);
	case R_X86_64_PC32:
	case R_X86_64_PLT32:
		if (bytes[-2] != LEA_OPCODE ||
		    (bytes[-1] & MODRM_NOT_REG) != MODRM_RIP)
			return (0);
		return (r->where + sizeof(int32_t) + *(const int32_t *)bytes);
	default:
		return (0);
	}
}

static void
add_fact(struct scan *scan, enum cfi_fact_kind kind, uint64_t dst, uint64_t src)
{
	struct cfi_fact fact = { dst, src, 0, kind, EVERY_CLASS };

	CFI_VECTOR_PUSH(&scan->found->facts, fact);
}

static void
add_target(struct scan *scan, uint64_t id, uintptr_t address)
{
	struct cfi_target target = { id, address };

	CFI_VECTOR_PUSH(&scan->found->targets, target);
}

static void
import_name(struct scan *scan, const char *name)
{
	add_fact(scan, CFI_FACT_COPY, CFI_NODE_IMPORTS,
	    cfi_door(name, CFI_DOOR_IMPORT));
}

static void
import(struct scan *scan, const struct relocation *r)
{
	const Elf_Sym *symbol = &scan->symbols[r->symbol];

	if (symbol->st_name == 0 || scan->marks[r->symbol] & IMPORTED ||
	    (is_defined(symbol) && is_foreign(scan, symbol->st_value) &&
		is_function(symbol)))
		return;
	scan->marks[r->symbol] |= IMPORTED;
	import_name(scan, name_of(scan, symbol));
}

/* Whether this relocation and the next make a struct kobj_method. */
static bool
is_method(struct scan *scan, const struct relocation *r)
{
	const char *name = name_of(scan, &scan->symbols[r->symbol]);
	size_t length = strlen(name), suffix = strlen(DESCRIPTOR_NAME);
	const struct kobj_method *method = (const void *)r->where;

	/* A descriptor's default method names that descriptor. */
	return (r + 1 < relocations.at + relocations.count &&
	    r[0].type == R_X86_64_64 && r[1].type == R_X86_64_64 &&
	    r[1].where == (uintptr_t)&method->func && length > suffix &&
	    strcmp(name + length - suffix, DESCRIPTOR_NAME) == 0 &&
	    is_entry(scan, &r[1], (uintptr_t)method->func) &&
	    method->desc != NULL && method->desc->deflt.desc == method->desc);
}

static void
add_method(struct scan *scan, const struct relocation *r)
{
	const char *descriptor = name_of(scan, &scan->symbols[r->symbol]);
	uintptr_t function = address_taken(&r[1]);
	uint64_t holder = cfi_flow_part(function, CFI_DOOR_METHOD);
	uint64_t token = holder | CFI_CLASS_CODE;

	add_target(scan, token, function);
	add_fact(scan, CFI_FACT_TOKEN, holder, token);
	add_fact(scan, CFI_FACT_TOKEN, holder, CFI_TOKEN_METHOD);
	add_fact(scan, CFI_FACT_STORE, cfi_door(descriptor, CFI_DOOR_METHOD),
	    holder);
	add_fact(scan, CFI_FACT_COPY, CFI_NODE_IMPORTS,
	    cfi_door(descriptor, CFI_DOOR_CALLERS));
}

static void
read_relocations(struct scan *scan)
{
	for (uint32_t i = 0; i < relocations.count; i++) {
		const struct relocation *r = &relocations.at[i];
		uintptr_t address = address_taken(r);

		if (!is_foreign(scan, r->where))
			continue;
		if (is_method(scan, r)) {
			add_method(scan, r);
			import(scan, &relocations.at[++i]);
			continue;
		}
		import(scan, r);
		if (address != 0 && is_entry(scan, r, address))
			add_target(scan, CFI_TOKEN_TAKEN, address);
	}
}

static void
read_definitions(struct scan *scan)
{
	for (size_t i = 0; i < scan->nsymbols; i++) {
		const Elf_Sym *symbol = &scan->symbols[i];

		if (!is_defined(symbol) || symbol->st_name == 0 ||
		    !is_foreign(scan, symbol->st_value))
			continue;

		/* The linker lets other modules use even local symbols. */
		add_fact(scan, CFI_FACT_COPY, CFI_NODE_EXPORTS,
		    cfi_door(name_of(scan, symbol), CFI_DOOR_EXPORT));
		if (ELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
			import_name(scan, CFI_DOOR_RESOLVERS);
			add_target(scan, CFI_TOKEN_TAKEN, symbol->st_value);
		}
	}
}

void
cfi_scan_begin(void)
{
	noting = true;
}

/* Without findings, the load has failed and there is only cleaning up to do. */
void
cfi_scan_end(linker_file_t lf, struct cfi_findings *findings)
{
	struct scan scan = { .lf = lf, .found = findings };

	if (findings != NULL) {
		scan.nsymbols = cfi_scan_symbols(lf, &scan.symbols);
		cfi_scan_names(lf, &scan.names);
		scan.marks = cfi_flow_alloc(scan.nsymbols);
		scan.has_code = cfi_flow_alloc(
		    (SHN_HIRESERVE + 1) * sizeof(bool));
		SORT(&relocations);
		index_symbols(&scan);
		index_frames(&scan);
		SORT(&scan.extents);
		read_relocations(&scan);
		read_definitions(&scan);
		import_name(&scan, CFI_DOOR_CORE);
		if (lf->ctors_size > 0 || lf->dtors_size > 0)
			import_name(&scan, CFI_DOOR_CONSTRUCTORS);
	}
	cfi_flow_free(scan.marks);
	cfi_flow_free(scan.has_code);
	cfi_flow_free(scan.extents.at);
	cfi_flow_free(scan.begins.at);
	cfi_flow_free(scan.ends.at);
	cfi_flow_free(relocations.at);
	memset(&relocations, 0, sizeof(relocations));
	noting = false;
}
