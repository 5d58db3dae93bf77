/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What runs inside the gate.  Interrupts are off, so each request is short, and
 * none sleeps, allocates or returns a secret.
 *
 * The window holds the shared region, and after it what only the kernel needs.
 * A finding, from a scan or a release, goes to the region's log once.  The
 * monitor outside and the kernel's thread each read that at their own pace.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <security/early_key.h>
#include <security/kruiser/kruiser.h>
#include <security/kruiser/kruiser_array.h>

/* One scan request does about the work of checking this many canaries. */
#define SCAN_WORK     2048
#define PAGE_WORK     8
#define IDLE_PER_WORK 16

/* The damaged pages that are remembered, and the places tried for each. */
#define DAMAGED_PAGES  1024
#define DAMAGED_PROBES 32

/* A page's canaries that have been logged.  Free once its version has gone. */
struct damaged {
	uint32_t page;
	uint32_t version;
	uint8_t logged[howmany(PAGE_SIZE / KRUISER_MIN_STRIDE + 1, NBBY)];
};

struct private
{
	u_int lock; /* for all of this, the names, the log and the pulse */
	bool stopped;
	uint64_t unread; /* the number of the thread's next record */
	struct kruiser_status status;
	struct damaged damaged[DAMAGED_PAGES];
};

struct scan_state {
	bool last, stalled;
};

#define HEADER ((struct kruiser_header *)KRUISER_WINDOW)

size_t
kruiser_serve_size(uint32_t npages)
{
	return (kruiser_region_size(npages) + sizeof(struct private));
}

static __always_inline struct kruiser_array
the_array(void)
{
	return (kruiser_array_at(HEADER, HEADER->kh_identity.ki_npages));
}

/* After a panic, the holder may have been stopped. */
static struct private *
lock(void)
{
	struct private *private = (struct private *)(KRUISER_WINDOW +
	    kruiser_region_size(HEADER->kh_identity.ki_npages));

	while (!atomic_cmpset_acq_int(&private->lock, 0, 1) &&
	    !SCHEDULER_STOPPED())
		cpu_spinwait();
	return (private);
}

static void
unlock(struct private *private)
{
	atomic_store_rel_int(&private->lock, 0);
}

/* Finds or makes the place of a finding's page.  NULL if all are taken. */
static struct damaged *
find_damaged(struct private *private, const struct kruiser_finding *finding)
{
	const uint32_t *versions = the_array().ka_versions;
	struct damaged *place, *spare = NULL;

	for (u_int i = 0; i < DAMAGED_PROBES; i++) {
		place =
		    &private->damaged[(finding->kf_page + i) % DAMAGED_PAGES];
		if (place->page == finding->kf_page &&
		    place->version == finding->kf_version)
			return (place);
		if (place->version == 0 ||
		    place->version != KRUISER_LOAD(&versions[place->page]))
			spare = place;
	}
	if (spare != NULL)
		*spare = (struct damaged){ finding->kf_page,
			finding->kf_version };
	return (spare);
}

/* Whether the thread has enough records to read for now. */
static bool
log_is_busy(const struct private *private)
{
	return (HEADER->kh_logged - private->unread >= KRUISER_LOG_SIZE / 2);
}

/*
 * Logs a finding, unless that has been done.  A scan, which has a state, stalls
 * while the log is busy.  It leaves a page that cannot be remembered to the
 * release or the last scan, or each round would report it.
 */
static __noinline void
note(void *arg, const struct kruiser_finding *finding)
{
	struct kruiser_array array = the_array();
	struct private *private = lock();
	struct damaged *damaged = find_damaged(private, finding);
	struct scan_state *scan = arg;

	if (damaged == NULL) {
		if (scan == NULL || scan->last)
			kruiser_log(&array, finding);
	} else if (isclr(damaged->logged, finding->kf_index)) {
		if (scan != NULL && log_is_busy(private))
			scan->stalled = true;
		else {
			setbit(damaged->logged, finding->kf_index);
			kruiser_log(&array, finding);
		}
	}
	unlock(private);
}

/*
 * Takes off the start of a span the canaries that lie in one page.  Describes
 * them, and returns that page.
 */
static __always_inline vm_offset_t
take_page(struct kruiser_span *span, struct kruiser_entry *entry)
{
	vm_offset_t canary = span->ks_first + span->ks_size, page;
	uint32_t count = 0;

	page = trunc_page((span->ks_flags & KRUISER_FRONT) != 0 ?
		span->ks_first - KRUISER_CANARY_SIZE :
		canary);
	if (trunc_page(canary) == page)
		count = MIN(span->ks_count,
		    (uint32_t)(page + PAGE_MASK - canary) / span->ks_stride +
			1);
	*entry = (struct kruiser_entry){ .ke_object = span->ks_first,
		.ke_size = span->ks_size,
		.ke_stride = count > 1 ? span->ks_stride : 0,
		.ke_count = count,
		.ke_name = span->ks_name,
		.ke_flags = span->ks_flags };
	span->ks_first += count * span->ks_stride;
	span->ks_count -= count;
	span->ks_flags &= ~KRUISER_FRONT;
	return (page);
}

/* No page has the number given to the low half, where the window is. */
static __always_inline uint32_t
page_number(vm_offset_t page)
{
	if (__predict_true(VIRT_IN_DMAP(page)))
		return (atop(DMAP_TO_PHYS(page)));
	return (
	    page < VM_MAXUSER_ADDRESS ? UINT32_MAX : atop(pmap_kextract(page)));
}

static __noinline bool
add(struct kruiser_span *span)
{
	const struct kruiser_array array = the_array();
	struct kruiser_entry entry;
	struct private *private;
	vm_offset_t page;
	bool added = true;

	while (span->ks_count > 0) {
		page = take_page(span, &entry);
		added &= kruiser_add(&array, page_number(page), (void *)page,
		    entry);
	}
	if (__predict_false(!added)) {
		private = lock();
		private->status.kt_refused++;
		unlock(private);
	}
	return (added);
}

static __noinline void
remove(struct kruiser_span *span)
{
	const struct kruiser_array array = the_array();
	struct kruiser_entry entry;
	vm_offset_t page;

	while (span->ks_count > 0) {
		page = take_page(span, &entry);
		kruiser_remove(&array, page_number(page), (void *)page, note,
		    NULL);
	}
}

static __noinline void
scan(struct kruiser_request *request)
{
	const struct kruiser_array array = the_array();
	uint32_t end = MIN(request->kq_scan.end, array.ka_npages);
	uint32_t count, number = request->kq_scan.next;
	struct scan_state state = { .last = request->kq_scan.last };
	struct kruiser_page page;

	for (u_int work = 0; number < end && work < SCAN_WORK * IDLE_PER_WORK;
	    number++, work++) {
		if (KRUISER_LOAD(&array.ka_versions[number]) % 2 == 0 ||
		    !kruiser_read_page(&array, number, &page) ||
		    page.kp_version % 2 == 0)
			continue;
		kruiser_check(&array, &page, kruiser_page_secret(&array, &page),
		    (void *)PHYS_TO_DMAP(ptoa((vm_paddr_t)number)), note,
		    &state);
		if (state.stalled)
			break;
		count = kruiser_ncanaries(&page.kp_entry);
		request->kq_scan.canaries += count;
		work += (count + PAGE_WORK) * IDLE_PER_WORK;
	}
	request->kq_scan.next = number < end ? number : request->kq_scan.end;
}

static bool
read_log(struct private *private, struct kruiser_report *report)
{
	const struct kruiser_array array = the_array();
	uint64_t waiting = HEADER->kh_logged - private->unread;

	if (waiting > KRUISER_LOG_SIZE) {
		private->status.kt_lost += waiting - KRUISER_LOG_SIZE;
		private->unread += waiting - KRUISER_LOG_SIZE;
	}
	if (waiting == 0 ||
	    !kruiser_read_record(&array, HEADER->kh_identity.ki_key,
		private->unread++, &report->kr_finding))
		return (false);
	kruiser_read_name(&array, report->kr_finding.kf_name, report->kr_name);
	return (true);
}

/* The boot's first key is made here, and so never exists outside. */
static __noinline void
start(vm_paddr_t address, uint32_t npages)
{
	const struct kruiser_array array = kruiser_array_at(HEADER, npages);
	union {
		uint8_t digest[SHA256_DIGEST_LENGTH];
		struct kruiser_key key;
	} made;

	if (HEADER->kh_identity.ki_magic != 0)
		return;
	if (!early_key_make("kruiser", made.digest))
		printf("kruiser: no entropy from the loader or the processor; "
		       "the first slabs have guessable canaries\n");
	kruiser_publish(&array, address, vtophys(&ticks), made.key);
	explicit_bzero(&made, sizeof(made));
}

static __noinline bool
serve_locked(struct kruiser_request *request)
{
	const struct kruiser_array array = the_array();
	struct private *private = lock();
	bool done = true;

	switch (request->kq_op) {
	case KRUISER_REKEY:
		kruiser_rekey(&array, request->kq_key);
		explicit_bzero(&request->kq_key, sizeof(request->kq_key));
		break;
	case KRUISER_NAME:
		request->kq_name.index = kruiser_intern(&array,
		    request->kq_name.text);
		break;
	case KRUISER_READ:
		done = read_log(private, &request->kq_read);
		break;
	case KRUISER_BEAT:
		if (!private->stopped)
			kruiser_beat(&array, request->kq_state);
		private->stopped |= request->kq_state != KRUISER_RUNNING;
		break;
	case KRUISER_SET:
		private
		->status.kt_settings[request->kq_set.which %
		    KRUISER_NSETTINGS] = request->kq_set.value;
		break;
	case KRUISER_STATUS:
		private
		->status.kt_findings = HEADER->kh_logged;
		request->kq_status = private->status;
		break;
	default:
		done = false;
	}
	unlock(private);
	return (done);
}

bool
kruiser_serve(struct kruiser_request *request)
{
	if (request->kq_op == KRUISER_ADD)
		return (add(&request->kq_span));
	else if (request->kq_op == KRUISER_REMOVE)
		remove(&request->kq_span);
	else if (request->kq_op == KRUISER_SCAN)
		scan(request);
	else if (request->kq_op == KRUISER_START)
		start(request->kq_start.address, request->kq_start.npages);
	else
		return (serve_locked(request));
	return (true);
}
