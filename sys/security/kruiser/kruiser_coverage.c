/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * security.kruiser.coverage: the zones without canaries, and the totals.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/domainset.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>
#include <sys/sbuf.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_page.h>
#include <vm/uma_int.h>

#include <security/kruiser/kruiser.h>

struct share {
	u_long covered, all;
};

struct census {
	struct sbuf text;
	struct share zones, objects;
};

void kruiser_each_zone(void (*)(uma_zone_t, void *), void *);
__typeof(kruiser_each_zone) kruiser_each_zone_real;

/* UMA's walk is static; the rule that leads here also lets us call it. */
void
kruiser_each_zone(void (*visit)(uma_zone_t, void *), void *arg)
{
	kruiser_each_zone_real(visit, arg);
}

static void
count_zone(uma_zone_t zone, void *arg)
{
	const char *reason = kruiser_why_uncovered(zone);
	struct census *census = arg;
	int live = uma_zone_get_cur(zone);

	census->zones.all++;
	/* A cache's items are pages or addresses, or are counted elsewhere. */
	if ((zone->uz_flags & UMA_ZFLAG_CACHE) == 0)
		census->objects.all += live;
	if (reason == NULL) {
		census->zones.covered++;
		census->objects.covered += live;
	} else
		sbuf_printf(&census->text, "\n%-24s %8d  %s", zone->uz_name,
		    live, reason);
}

static void
print_share(struct sbuf *text, const char *what, struct share share)
{
	u_long thousandths = 1000 * share.covered / MAX(share.all, 1);

	sbuf_printf(text, "\n%s covered: %lu of %lu (%lu.%lu%%)", what,
	    share.covered, share.all, thousandths / 10, thousandths % 10);
}

static int
sysctl_coverage(SYSCTL_HANDLER_ARGS)
{
	struct share large = { kruiser_large_covered,
		kruiser_large_covered + kruiser_large_uncovered };
	struct census census = { .objects = large };
	int error;

	/* The walk holds a lock under which we may not sleep. */
	if ((error = sysctl_wire_old_buffer(req, 0)) != 0)
		return (error);
	sbuf_new_for_sysctl(&census.text, NULL, 128, req);
	sbuf_printf(&census.text, "\n%-24s %8s  %s", "zone without canaries",
	    "in use", "reason");
	kruiser_each_zone(count_zone, &census);
	print_share(&census.text, "zones", census.zones);
	print_share(&census.text, "large allocations", large);
	print_share(&census.text, "live objects", census.objects);
	error = sbuf_finish(&census.text);
	sbuf_delete(&census.text);
	return (error);
}
SYSCTL_PROC(_security_kruiser, OID_AUTO, coverage,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_coverage, "A", "The zones without canaries, and the totals");
