/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where the kernel linker meets the protections that modules must be built for.
 * adelie-loader.rules puts these functions in place of the linker's own, for
 * kldload(2) and preloaded modules alike:
 *
 *	relocate	admit the module, before any of its code has run
 *	  (its ifunc resolvers run)
 *	reloc_local	protect it, direct map included, and let it move
 *	  (its life)
 *	dtors		undo both; the linker also comes here after a failure
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/sx.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_kern.h>
#include <vm/vm_map.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include "cfi_admit.h"
#include "cfi_check.h"
#include "cfi_internal.h"
#ifdef RERAND
#include "../rerand/rerand.h"
#endif

/* Makefile.inc1 says where Adelie really is. */
#ifndef ADELIE_SYS
#define ADELIE_SYS "/usr/local/share/adelie/sys"
#endif

/* The linker's private struct elf_file begins with a struct linker_file. */
int cfi_link_relocate(linker_file_t lf, bool ifuncs);
int cfi_link_relocate_real(linker_file_t lf, bool ifuncs);
int cfi_link_reloc_local(linker_file_t lf, bool ifuncs);
int cfi_link_reloc_local_real(linker_file_t lf, bool ifuncs);
void cfi_link_protect(linker_file_t lf);
void cfi_link_protect_real(linker_file_t lf);
void cfi_link_dtors(linker_file_t lf);
void cfi_link_dtors_real(linker_file_t lf);
int cfi_link_refuse_shared(linker_file_t lf);

extern const struct cfi_image cfi_image;

SYSCTL_NODE(_security, OID_AUTO, cfi, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Control-flow integrity");

static int
refuse(linker_file_t lf, const char *problem)
{
	const char *slash = strrchr(kernelname, '/');
	int length = slash != NULL ? slash - kernelname : 0;

	/* The copy in /boot/modules may be another kernel's. */
	printf("cfi: %s: %s; rebuild it with this line in /etc/make.conf:\n"
	       ".include \"" ADELIE_SYS "/conf/adelie.modules.mk\"\n"
	       "cfi: then, in its source directory, run: "
	       "make ADELIE_KERNEL=%.*s KMODDIR=%.*s clean all install\n",
	    lf->filename, problem, length, kernelname, length, kernelname);
	return (ENOEXEC);
}

static int
check_image(linker_file_t lf, const struct cfi_image *image)
{
	const char *problem = cfi_check_image(image, (uintptr_t)lf->address,
	    lf->size, cfi_image.ci_kernel);

	return (problem != NULL ? refuse(lf, problem) : 0);
}

/* The place that points to the module's image, once it is relocated. */
static const struct cfi_image **
find_image(linker_file_t lf, const char *set)
{
	const struct cfi_image **image;
	int count;

	if (linker_file_lookup_set(lf, set, &image, NULL, &count) != 0 ||
	    count != 1)
		return (NULL);
	return (image);
}

static int
refuse_foreign(linker_file_t lf, bool mixed)
{
	if (mixed)
		printf("cfi: %s: links code built without cfi-tables\n",
		    lf->filename);
	else
		refuse(lf, "built without cfi-tables");
	printf(
	    "cfi: to load it as it is, with less protection, add %s to " CFI_ADMIT_TUNABLE
	    " in loader.conf; see cfi_tables(4)\n",
	    lf->filename);
	return (ENOEXEC);
}

int
cfi_link_relocate(linker_file_t lf, bool ifuncs)
{
	const struct cfi_image **image;
	int error = 0;
	bool foreign;

	if (ifuncs)
		return (cfi_link_relocate_real(lf, ifuncs));
	image = find_image(lf, CFI_IMAGE_SET);
	foreign = image == NULL;
	if (foreign) {
		image = find_image(lf, CFI_MIXED_SET);
		if (!cfi_admit_wanted(lf))
			return (refuse_foreign(lf, image != NULL));
	}
#ifdef CFI_TABLES
	/* The local relocations are done already; this only shows them. */
	if (foreign) {
		cfi_scan_begin();
		error = cfi_link_reloc_local_real(lf, false);
	}
#endif
	if (error == 0)
		error = cfi_link_relocate_real(lf, false);
	if (error == 0 && image != NULL)
		error = check_image(lf, *image);
#ifdef CFI_TABLES
	if (error == 0)
		cfi_module_join(lf, image != NULL ? *image : NULL, foreign);
	else if (foreign)
		cfi_scan_end(lf, NULL);
#endif
	return (error);
}

/*
 * Give the module's read-only pages their protection and extra, in the direct
 * map too.  A preloaded module has no map entries of its own and is passed
 * over: the linker protects and releases its aliases already.
 */
static void
protect_aliases(linker_file_t lf, vm_prot_t extra)
{
#ifdef RERAND
	vm_offset_t start = rerand_linked_address(lf);
#else
	vm_offset_t start = (vm_offset_t)lf->address;
#endif
	vm_offset_t end, limit = round_page(start + lf->size);

	for (; start < limit; start = end) {
		vm_map_entry_t entry;
		vm_prot_t prot = VM_PROT_NONE;

		end = start + PAGE_SIZE;
		vm_map_lock_read(kernel_map);
		if (vm_map_lookup_entry(kernel_map, start, &entry)) {
			end = MIN(entry->end, limit);
			prot = entry->protection;
		}
		vm_map_unlock_read(kernel_map);
		if ((prot & VM_PROT_RW) == VM_PROT_READ)
			cfi_protect_mapped(start, end, prot | extra);
	}
}

/* The pass for ifuncs is the last step of a load that is able to fail. */
int
cfi_link_reloc_local(linker_file_t lf, bool ifuncs)
{
	int error = cfi_link_reloc_local_real(lf, ifuncs);

	if (error != 0 || !ifuncs)
		return (error);
	cfi_link_protect_real(lf);
	protect_aliases(lf, VM_PROT_NONE);
#ifdef RERAND
	error = rerand_load(lf);
#endif
	return (error);
}

/* Done just above.  To do it again would undo what rerand_load() protected. */
void
cfi_link_protect(linker_file_t lf __unused)
{
}

void
cfi_link_dtors(linker_file_t lf)
{
	cfi_link_dtors_real(lf);
#ifdef RERAND
	rerand_unload(lf);
#endif
#ifdef CFI_TABLES
	cfi_module_leave(lf);
#endif

	/* The pages' next user writes them through the direct map. */
	protect_aliases(lf, VM_PROT_WRITE);
#ifdef RERAND
	rerand_link_release(lf);
#endif
}

/* The other linker class loads shared objects, which amd64 never builds. */
int
cfi_link_refuse_shared(linker_file_t lf)
{
	return (refuse(lf, "a shared object has no CFI policy"));
}
