/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * security.kaiser.audit.PID lists the kernel's half of the tables on which that
 * process runs in user mode.  It reads the tables themselves, and only then
 * asks why each page is there.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/priv.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_map.h>
#include <vm/vm_param.h>

#include <machine/md_var.h>

#include <security/compat.h>
#include <security/kaiser/kaiser_internal.h>

#define ALL_RIGHTS (KAISER_WRITE | KAISER_EXECUTE | KAISER_USER)

static u_int
rights_of(pt_entry_t entry)
{
	return (((entry & X86_PG_RW) != 0 ? KAISER_WRITE : 0) |
	    ((entry & X86_PG_NX) == 0 ? KAISER_EXECUTE : 0) |
	    ((entry & X86_PG_U) != 0 ? KAISER_USER : 0));
}

/* From va to the end of a table.  A page has the rights of all its entries. */
static int
list_table(struct sysctl_req *req, const pt_entry_t *table, int shift,
    vm_offset_t va, u_int allowed)
{
	vm_size_t size = 1ul << shift;
	int error = 0;

	for (u_int i = (va >> shift) % NPTEPG; i < NPTEPG && error == 0;
	    i++, va += size) {
		pt_entry_t entry = atomic_load_long(&table[i]);
		u_int rights = allowed & rights_of(entry);

		if ((entry & X86_PG_V) == 0)
			continue;
		if (shift == PAGE_SHIFT || (entry & X86_PG_PS) != 0) {
			struct kaiser_page page = { va,
				rounddown2(entry & PG_FRAME, size), size,
				rights, KAISER_UNEXPECTED };

			if ((entry & X86_PG_G) != 0)
				page.kp_flags |= KAISER_GLOBAL;
			page.kp_reason = kaiser_reason_for(&page);
			error = SYSCTL_OUT(req, &page, sizeof(page));
		} else
			error = list_table(req,
			    (const pt_entry_t *)PHYS_TO_DMAP(entry & PG_FRAME),
			    shift - NPTEPGSHIFT, va, rights);
	}
	return (error);
}

static int
list_pmap(struct sysctl_req *req, pmap_t pmap)
{
	int error, shift = la57 ? PML5SHIFT : PML4SHIFT;
	vm_size_t half = (vm_size_t)(NPTEPG / 2) << shift;
	struct kaiser_page all = { -half, 0, half,
		KAISER_WRITE | KAISER_EXECUTE, KAISER_NOT_ISOLATED };

	/* The details would give away where modules are. */
	if (pmap->pm_pmltopu == NULL)
		return (SYSCTL_OUT(req, &all, sizeof(all)));
	mtx_lock(&kaiser_lock);
	error = list_table(req, pmap->pm_pmltopu, shift, -half, ALL_RIGHTS);
	mtx_unlock(&kaiser_lock);
	return (error);
}

static int
sysctl_audit(SYSCTL_HANDLER_ARGS)
{
	struct vmspace *space;
	struct proc *p;
	int error;

	if (arg2 != 1)
		return (EINVAL);
	error = priv_check(req->td, PRIV_SYSCTL_DEBUG);
	if (error == 0)
		error = sysctl_wire_old_buffer(req, 0);
	if (error == 0)
		error = pget(*(int *)arg1,
		    PGET_CANSEE | PGET_HOLD | PGET_NOTWEXIT, &p);
	if (error != 0)
		return (error);
	space = (p->p_flag & P_KPROC) == 0 ? vmspace_acquire_ref(p) : NULL;
	PRELE(p);

	/* The kernel's own processes have no user mode. */
	if (space == NULL)
		return (0);
	error = list_pmap(req, vmspace_pmap(space));
	vmspace_free(space);
	return (error);
}
static SYSCTL_NODE(_security_kaiser, OID_AUTO, audit,
    CTLFLAG_RD | CTLFLAG_MPSAFE, sysctl_audit,
    "The kernel's pages in a process's page tables for user mode");
