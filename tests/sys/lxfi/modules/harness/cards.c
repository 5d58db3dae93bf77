/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * debug.lxfi.cards asks the capability table, byte by byte, how much of the
 * softc of em0 and of em1 each card's principal may write.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>
#include <sys/sbuf.h>
#include <sys/socket.h>

#include <net/vnet.h>

#include <security/lxfi/lxfi.h>

#define CARDS 2

/* Their headers need some that only a kernel's source tree has. */
struct ifnet;
struct ifnet *ifunit_ref(const char *);
void *if_getsoftc(struct ifnet *);
void if_rele(struct ifnet *);
struct iflib_ctx;
void *iflib_get_softc(struct iflib_ctx *);

static void
keep(const struct lxfi_principal *p, void *found)
{
	*(const struct lxfi_principal **)found = p;
}

static int
describe(struct sbuf *sb)
{
	const struct lxfi_principal *owner[CARDS] = { NULL };
	uintptr_t softc[CARDS];
	size_t size = 0;

	for (int i = 0; i < CARDS; i++) {
		struct ifnet *ifp = ifunit_ref(i == 0 ? "em0" : "em1");

		if (ifp == NULL)
			return (ENXIO);
		softc[i] = (uintptr_t)iflib_get_softc(if_getsoftc(ifp));
		size = malloc_usable_size((void *)softc[i]);
		if_rele(ifp);
		lxfi_writers(softc[i], keep, &owner[i]);
		if (owner[i] == NULL)
			return (ENOENT);
	}
	for (int i = 0; i < CARDS * CARDS; i++) {
		size_t count = 0;

		for (size_t byte = 0; byte < size; byte++)
			count += lxfi_holds(owner[i / CARDS], LXFI_WRITE,
			    softc[i % CARDS] + byte, 1);
		sbuf_printf(sb, "\nem%d may write %zu of %zu bytes of em%d",
		    i / CARDS, count, size, i % CARDS);
	}
	return (0);
}

static int
sysctl_cards(SYSCTL_HANDLER_ARGS)
{
	struct sbuf *sb = sbuf_new_auto();
	int error;

	CURVNET_SET(vnet0);
	error = describe(sb);
	CURVNET_RESTORE();
	if (error == 0 && (error = sbuf_finish(sb)) == 0)
		error = SYSCTL_OUT(req, sbuf_data(sb), sbuf_len(sb) + 1);
	sbuf_delete(sb);
	return (error);
}

SYSCTL_DECL(_debug_lxfi);
SYSCTL_PROC(_debug_lxfi, OID_AUTO, cards,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_MPSAFE | CTLFLAG_SKIP, NULL, 0,
    sysctl_cards, "A", "What em0 and em1 may write of each other");
