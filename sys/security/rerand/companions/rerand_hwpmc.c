/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Linked into hwpmc.ko: its samples get fixed addresses as they are taken,
 * since the mapping may have gone by the time that they are logged.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>

#include <machine/frame.h>

#include "../rerand.h"
#include "../rerand_unwind.h"

struct pmc;

/* hwpmc reads the copy; the walk needs the real address, for its key. */
struct sample {
	struct trapframe copy;
	const struct trapframe *real;
};

typedef int sample_t(u_int, struct pmc *, struct trapframe *);
sample_t rerand_hwpmc_sample, rerand_hwpmc_sample_real;
int rerand_hwpmc_chain(uintptr_t *, int, struct trapframe *);

int
rerand_hwpmc_sample(u_int ring, struct pmc *pmc, struct trapframe *tf)
{
	struct sample sample = { *tf, tf };

	sample.copy.tf_rip = rerand_fixed_address(tf->tf_rip);
	return (rerand_hwpmc_sample_real(ring, pmc, &sample.copy));
}

int
rerand_hwpmc_chain(uintptr_t *pcs, int room, struct trapframe *copy)
{
	struct rerand_unwind ru;

	rerand_unwind_trap(&ru, curthread,
	    __containerof(copy, struct sample, copy)->real);
	return (rerand_unwind_save(&ru, pcs, room));
}
