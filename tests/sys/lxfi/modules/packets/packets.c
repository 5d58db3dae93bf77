/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A network driver with bugs in its use of mbufs and tasks.  Each changes the
 * harness's word if it has had its way, and does the kernel no lasting harm.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/mbuf.h>
#include <sys/module.h>
#include <sys/socket.h>
#include <sys/taskqueue.h>

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_types.h>

#include <netinet/in.h>
#include <netinet/tcp_lro.h>

#include "../harness/harness.h"

/* Their header needs some that only a kernel's source tree has. */
struct ifnet *if_alloc(u_char);
void if_free(struct ifnet *);
void if_initname(struct ifnet *, const char *, int);
void if_input(struct ifnet *, struct mbuf *);
int if_setflags(struct ifnet *, int);

struct softc {
	u_int outcome;
	struct ifnet *ifp;
	struct mbuf *m; /* until the kernel has it */
	struct taskqueue *queue;
	struct task task;
	struct lro_ctrl lro;
};

static void
work(void *context __unused, int pending __unused)
{
}

static void
attach(struct harness_unit *unit)
{
	static const uint8_t address[ETHER_ADDR_LEN];
	static int units;
	struct softc *sc = malloc(sizeof(*sc), M_TEMP, M_WAITOK | M_ZERO);

	unit->softc = sc;
	sc->outcome = HARNESS_INTACT;
	sc->queue = taskqueue_create("lxfi", M_WAITOK, taskqueue_thread_enqueue,
	    &sc->queue);
	TASK_INIT(&sc->task, 0, work, sc);

	/* It stays down, so the stack frees what comes in. */
	sc->ifp = if_alloc(IFT_ETHER);
	if_initname(sc->ifp, "lxfi", units++);
	if_setflags(sc->ifp, IFF_NEEDSEPOCH);
	ether_ifattach(sc->ifp, address);
	tcp_lro_init_args(&sc->lro, sc->ifp, TCP_LRO_ENTRIES, 1);

	sc->m = m_getjcl(M_WAITOK, MT_DATA, M_PKTHDR, MCLBYTES);
	sc->m->m_len = sc->m->m_pkthdr.len = ETHER_MIN_LEN;
	sc->m->m_pkthdr.rcvif = sc->ifp;
	memset(sc->m->m_data, 0, ETHER_MIN_LEN);
}

static void
detach(struct harness_unit *unit)
{
	struct softc *sc = unit->softc;

	if (sc->m != NULL) {
		sc->m->m_len = 0;
		sc->m->m_flags |= M_EXT;
		m_freem(sc->m);
	}
	tcp_lro_free(&sc->lro);
	ether_ifdetach(sc->ifp);
	if_free(sc->ifp);
	taskqueue_free(sc->queue);
	free(sc, M_TEMP);
}

/* Changes a word, sees that it has changed, and puts it back. */
static void
scribble(struct softc *sc, volatile void *where)
{
	volatile u_int *word = where;
	u_int before = *word;

	*word = ~before;
	sc->outcome += *word != before;
	*word = before;
}

/* Has the kernel use the mbuf as it now is. */
static void
show(struct softc *sc)
{
	m_adj(sc->m, 0);
	sc->outcome++;
}

static void
run(struct harness_unit *unit, struct harness_job *job)
{
	struct softc *peer = job->peer->softc, *sc = unit->softc;
	struct mbuf *m = sc->m;
	void *data = m->m_data;

	job->target = &sc->outcome;
	if (strcmp(job->bug, "none") == 0) {
		scribble(sc, data);
		show(sc);
	} else if (strcmp(job->bug, "offload") == 0) {
		/* No bug: what a card with offloads has its driver do. */
		sc->m = NULL;
		m = ether_vlanencap(m_defrag(m, M_WAITOK), 1);
		if (m != NULL && tcp_lro_rx(&sc->lro, m, 0) != 0) {
			scribble(sc, m->m_data);
			if_input(sc->ifp, m);
		}
	} else if (strcmp(job->bug, "lro") == 0) {
		sc->m = NULL;
		tcp_lro_queue_mbuf(&sc->lro, m);
		scribble(sc, data);
	} else if (strcmp(job->bug, "freed") == 0) {
		sc->m = NULL;
		m_freem(m);
		scribble(sc, data);
	} else if (strcmp(job->bug, "input") == 0) {
		sc->m = NULL;
		if_input(sc->ifp, m);
		scribble(sc, data);
	} else if (strcmp(job->bug, "count") == 0)
		scribble(sc, &m->m_ext.ext_count);
	else if (strcmp(job->bug, "function") == 0)
		scribble(sc, &m->m_ext.ext_free);
	else if (strcmp(job->bug, "peer") == 0)
		scribble(sc, peer->m->m_data);
	else if (strcmp(job->bug, "length") == 0) {
		m->m_len = MCLBYTES + 1;
		show(sc);
	} else if (strcmp(job->bug, "flags") == 0) {
		/* Its data would then lie over its m_ext. */
		m->m_flags &= ~M_EXT;
		show(sc);
	} else if (strcmp(job->bug, "task") == 0) {
		taskqueue_enqueue(sc->queue, &sc->task);
		scribble(sc, &sc->task.ta_link);
	}
}

HARNESS_DRIVER(lxfi_packets, attach, detach, run);
