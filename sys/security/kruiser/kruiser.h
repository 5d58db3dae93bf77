/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the kernel's parts of Kruiser share; see kruiser(4).  The allocators'
 * hooks and the thread make requests, kruiser_gate() carries them to where the
 * page identity array is mapped, and kruiser_serve() does them there.
 */

#ifndef _SECURITY_KRUISER_KRUISER_H_
#define _SECURITY_KRUISER_KRUISER_H_

#include <sys/sysctl.h>

#include <security/kruiser/kruiser_format.h>

#if defined(KASAN) || defined(KMSAN)
#error "options KRUISER cannot be used with KASAN or KMSAN"
#endif

/* Where the gate maps the array.  Outside, it is an address of user mode. */
#define KRUISER_WINDOW (1UL << 30)

/* Objects of one size, evenly spaced, with a canary after each. */
struct kruiser_span {
	vm_offset_t ks_first;
	uint32_t ks_size;
	uint32_t ks_stride;
	uint16_t ks_count;
	uint16_t ks_name;
	uint16_t ks_flags; /* KRUISER_FRONT, KRUISER_LARGE */
};

/* These and the counts are kept behind the gate. */
enum kruiser_setting {
	KRUISER_SHARE,
	KRUISER_PANIC,
	KRUISER_NSETTINGS
};

struct kruiser_status {
	int kt_settings[KRUISER_NSETTINGS];
	uint64_t kt_findings;
	uint64_t kt_lost; /* findings that could not be passed on */
	uint64_t kt_refused;
};

struct kruiser_report {
	struct kruiser_finding kr_finding;
	char kr_name[KRUISER_NAME_SIZE];
};

/* It holds no pointer to follow, which could be aimed at the keys. */
struct kruiser_request {
	enum {
		KRUISER_START,	/* kq_start */
		KRUISER_REKEY,	/* kq_key, which it erases */
		KRUISER_NAME,	/* kq_name */
		KRUISER_ADD,	/* kq_span; fails if a page is live */
		KRUISER_REMOVE, /* kq_span */
		KRUISER_SCAN,	/* kq_scan */
		KRUISER_READ,	/* kq_read; fails if nothing is new */
		KRUISER_BEAT,	/* kq_state */
		KRUISER_SET,	/* kq_set */
		KRUISER_STATUS, /* kq_status */
	} kq_op;
	union {
		struct {
			vm_paddr_t address;
			uint32_t npages;
		} kq_start;
		struct kruiser_key kq_key;
		struct {
			char text[KRUISER_NAME_SIZE];
			uint16_t index; /* result */
		} kq_name;
		struct kruiser_span kq_span;
		/* Checks a few pages from next on, and advances that. */
		struct {
			uint32_t next, end;
			uint64_t canaries; /* added to */
			bool last;	   /* no other scan will follow */
		} kq_scan;
		struct kruiser_report kq_read;
		enum kruiser_state kq_state;
		struct {
			enum kruiser_setting which;
			int value;
		} kq_set;
		struct kruiser_status kq_status;
	};
};

SYSCTL_DECL(_security_kruiser);

/* kruiser_gate.c */
extern bool kruiser_enabled;
extern vm_paddr_t kruiser_region;
extern vm_size_t kruiser_region_bytes;
extern uint32_t kruiser_npages;

void kruiser_start(void);
bool kruiser_gate(struct kruiser_request *);
uint16_t kruiser_name(const char *);
bool kruiser_watch(const struct kruiser_span *);
void kruiser_release(const struct kruiser_span *);

/* kruiser_serve.c */
size_t kruiser_serve_size(uint32_t npages);
bool kruiser_serve(struct kruiser_request *);

/* kruiser_malloc.c */
extern u_long kruiser_large_covered, kruiser_large_uncovered;

u_int kruiser_malloc_alignment(u_int size);

/* kruiser_uma.c */
struct uma_zone;
const char *kruiser_why_uncovered(const struct uma_zone *);

#endif /* !_SECURITY_KRUISER_KRUISER_H_ */
