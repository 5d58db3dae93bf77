/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What user mode's page tables show.  In a kernel booted with
 * security.kaiser.enabled=0, these tests expect to find what is otherwise
 * hidden.
 */

#include <sys/param.h>
#include <sys/linker.h>

#include <machine/cpufunc.h>
#include <machine/specialreg.h>

#include <stdlib.h>
#include <unistd.h>

#include "support.h"

#define MOST_TEXT (32 * 1024)

static uint64_t
address_of(const char *symbol)
{
	struct kld_sym_lookup lookup = { .version = sizeof(lookup),
		.symname = __DECONST(char *, symbol) };

	MUST(kldsym(0, KLDSYM_LOOKUP, &lookup));
	return (lookup.symvalue);
}

TEST(expected, "Each page has a reason, and the rights that go with it")
{
	uint64_t cpus = number("hw.ncpu");
	size_t count;
	const struct kaiser_page *pages = audit(&count);

	if (!is_enabled()) {
		ATF_CHECK(bytes_for(KAISER_UNEXPECTED) > MOST_TEXT ||
		    bytes_for(KAISER_NOT_ISOLATED) > 0);
		return;
	}
	for (const struct kaiser_page *p = pages; p < pages + count; p++) {
		ATF_CHECK_MSG(p->kp_reason > KAISER_NOT_ISOLATED,
		    "%#lx is unexpected", p->kp_address);
		ATF_CHECK_EQ(0, p->kp_flags & KAISER_USER);
		if (p->kp_reason == KAISER_TEXT)
			ATF_CHECK_EQ(0, p->kp_flags & KAISER_WRITE);
		else
			ATF_CHECK_EQ(0, p->kp_flags & KAISER_EXECUTE);
		if (p->kp_reason == KAISER_PCPU)
			ATF_CHECK_EQ(0, p->kp_flags & KAISER_GLOBAL);
	}
	ATF_CHECK(bytes_for(KAISER_TEXT) > 0);
	ATF_CHECK(bytes_for(KAISER_TEXT) <= MOST_TEXT);
	ATF_CHECK_EQ(PAGE_SIZE, bytes_for(KAISER_IDT));
	ATF_CHECK_EQ(cpus * PAGE_SIZE, bytes_for(KAISER_PCPU));
	ATF_CHECK_EQ(cpus * PAGE_SIZE, bytes_for(KAISER_STACKS));
}

TEST(hidden, "Text, data, modules, stacks and the direct map are absent")
{
	struct kaiser_test_state seen = ask(KAISER_TEST_LOOK);
	bool shared = number("vm.pmap.pti") == 0;

	ATF_CHECK(is_mapped(address_of("Xnmi")));
	ATF_CHECK_EQ(!is_enabled(), is_mapped(address_of("sys_getppid")));
	ATF_CHECK_EQ(!is_enabled(), is_mapped(address_of("amd64_syscall")));
	ATF_CHECK_EQ(shared, is_mapped(address_of("proc0")));
	ATF_CHECK_EQ(shared, is_mapped(seen.text));
	ATF_CHECK_EQ(shared, is_mapped(seen.data));
	ATF_CHECK_EQ(shared, is_mapped(seen.stack));
	ATF_CHECK_EQ(shared, is_mapped(seen.direct));

	/* Nor can they stay in the TLB. */
	ATF_CHECK_EQ(shared ? 4 : 0, seen.global);
}

TEST(tampering, "The audit reads the tables, and sees a page that was added")
{
	require_enabled();
	ask(KAISER_TEST_TAMPER);
	ATF_CHECK_EQ(PAGE_SIZE, bytes_for(KAISER_UNEXPECTED));
	ask(KAISER_TEST_TAMPER);
	ATF_CHECK_EQ(0, bytes_for(KAISER_UNEXPECTED));
}

TEST(nmi_leaves_nothing, "An NMI in a module leaves no pointer in sight")
{
	struct kaiser_test_state seen = ask(KAISER_TEST_OWN_NMI);
	bool exposed = !is_enabled();

	ATF_CHECK_EQ(exposed, is_mapped(seen.nmi_frame));
	if (number("vm.pmap.pti") == 0)
		return;
	ATF_CHECK_EQ(exposed, pointers_to(seen.nmi_stack) > 0);
	if (feature_present("rerand"))
		ATF_CHECK_EQ(exposed, random_pointers() > 0);
}

TEST(user_pages, "SMEP and SMAP are on, on each CPU")
{
	u_int features[4];

	cpuid_count(7, 0, features);
	if ((features[1] & CPUID_STDEXT_SMEP) == 0 ||
	    (features[1] & CPUID_STDEXT_SMAP) == 0)
		atf_tc_skip("the processor lacks SMEP or SMAP");
	for (int cpu = 0; cpu < number("hw.ncpu"); cpu++) {
		run_on(cpu);
		ATF_CHECK_EQ(CR4_SMEP | CR4_SMAP,
		    ask(KAISER_TEST_LOOK).cr4 & (CR4_SMEP | CR4_SMAP));
	}
}

TEST(foreign_entry, "The IDT cannot be given a module's address")
{
	ATF_CHECK_EQ(is_enabled(), ask(KAISER_TEST_VECTOR).vector == -1);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, expected);
	ATF_TP_ADD_TC(tp, hidden);
	ATF_TP_ADD_TC(tp, tampering);
	ATF_TP_ADD_TC(tp, nmi_leaves_nothing);
	ATF_TP_ADD_TC(tp, user_pages);
	ATF_TP_ADD_TC(tp, foreign_entry);
	return (atf_no_error());
}
