/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * ddb(4)'s backtraces, and its names for addresses in moved code.
 *
 * Backtraces also go to the message buffer while the system runs, so they show
 * fixed addresses, and no address on a random stack.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <machine/cpu.h>
#include <machine/frame.h>

#include <security/cfi/cfi_ddb.h>
#include <security/rerand/rerand.h>
#include <security/rerand/rerand_unwind.h>

#define MOST_FRAMES 1024

/* fbt leaves alone the names that start with "db_". */
__typeof(db_search_symbol) db_rerand_search, db_rerand_search_real;
int db_rerand_backtrace(struct thread *, struct trapframe *, db_addr_t,
    db_addr_t, register_t, int);

const char *
db_rerand_search(db_addr_t address, int strategy, db_expr_t *offset)
{
	return (db_rerand_search_real(rerand_fixed_address(address), strategy,
	    offset));
}

static void
db_rerand_stack_register(const char *name, uintptr_t value, bool user)
{
	if (user || INKERNEL(value))
		db_printf(", %s = %#lr", name, value);
}

static void
db_rerand_entry(struct thread *td, const char *entry,
    const struct trapframe *tf)
{
	if (strstr(entry, "syscall") != NULL) {
		db_printf("--- syscall");
		db_decode_syscall(td, tf->tf_rax);
	} else if (strstr(entry, "calltrap") != NULL ||
	    strcmp(entry, "Xdblfault") == 0 ||
	    strcmp(entry, "fork_trampoline") == 0)
		db_printf("--- trap %#r", tf->tf_trapno);
	else
		db_printf("--- interrupt");
	db_printf(", rip = %#lr", rerand_fixed_address(tf->tf_rip));
	db_rerand_stack_register("rsp", tf->tf_rsp, TRAPF_USERMODE(tf));
	db_rerand_stack_register("rbp", tf->tf_rbp, TRAPF_USERMODE(tf));
	db_printf(" ---\n");
}

static const char *
db_rerand_name(uintptr_t pc)
{
	const char *name;
	db_expr_t offset;

	db_symbol_values(db_search_symbol(pc, DB_STGY_ANY, &offset), &name,
	    NULL);
	return (name != NULL ? name : "??");
}

int
db_rerand_backtrace(struct thread *td, struct trapframe *tf, db_addr_t frame,
    db_addr_t pc, register_t sp __unused, int count)
{
	struct rerand_unwind ru;
	uintptr_t fixed;

	/* Not bound to the thread's stacks: a double fault or an NMI has its
	 * own. */
	if (tf != NULL)
		rerand_unwind_trap(&ru, NULL, tf);
	else
		rerand_unwind_frame(&ru, NULL, pc, frame);

	for (count = count == -1 ? MOST_FRAMES : count;
	    count > 0 && !db_pager_quit; count--) {
		fixed = rerand_fixed_address(ru.ru_pc);

		/* A call that does not return may be its function's last bytes.
		 */
		db_printf("%s() at ",
		    db_rerand_name(fixed - (ru.ru_trap != NULL)));
		db_printsym(fixed, DB_STGY_PROC);
		if (INKERNEL(ru.ru_frame))
			db_printf("/frame %#lx", ru.ru_frame);
		db_printf("\n");
		if (ru.ru_trap != NULL)
			db_rerand_entry(td, db_rerand_name(fixed - 1),
			    ru.ru_trap);
		if (!rerand_unwind_step(&ru))
			break;
	}
	return (0);
}
