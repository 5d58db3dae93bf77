/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * One page under the protocol of kruiser_scan.h, watched as kruiserd does it.  A
 * statement is one access to shared memory; x86 keeps loads in order, and stores.
 * The page lives LIVES times, in two layouts; an overflow may strike in any life,
 * and a reset at any moment, after which the firmware writes over the page.
 *
 * No report is false, and an honest kernel is never accused of tampering.  Unless
 * there was a reset, each overflow is in the log or has been reported once the
 * kernel is done with the page, and a whole round and a beat have followed.
 */

#define JUNK 255
/* Layout n has its canary in word n.  Each version has its own value. */
#define canary(v) (v)
#define life(v) ((v) / 2)

byte version, place, size, receipt;
byte word[2];
byte beats;
bool logged[LIVES], reported[LIVES];

bool overflowed[LIVES], was_reset, idle;

inline lay(v)
{
	word[life(v) % 2] = canary(v)
}

inline describe(v)
{
	place = life(v) % 2;
	size = life(v) % 2
}

inline check(v)
{
	if
	:: word[place] != canary(v) -> logged[life(v)] = true
	:: else
	fi
}

inline reuse()
{
	word[0] = JUNK;
	word[1] = JUNK
}

active proctype kernel() provided (!was_reset)
{
	byte v = 1;

	do
	::
#if defined(PUBLISH_BEFORE_CANARIES)
		describe(v); version = v; lay(v);
#elif defined(PUBLISH_BEFORE_ENTRY)
		lay(v); version = v; describe(v);
#else
		describe(v); lay(v); version = v;
#endif
		if
		:: atomic { word[place] = JUNK; overflowed[life(v)] = true }
		:: skip
		fi;
#ifdef ADD_AGAIN
		lay(v);
#endif
		if
		:: life(v) == LIVES - 1 -> break
		:: else
		fi;
#ifndef NO_LAST_CHECK
		check(v);
#endif
#if defined(REUSE_BEFORE_RETIRING)
		receipt = v; reuse(); version = v + 1;
#elif defined(LATE_RECEIPT)
		version = v + 1; receipt = v; reuse();
#else
		receipt = v; version = v + 1; reuse();
#endif
		v = v + 2
	od;
	idle = true
}

/* The kernel's callout.  The count only has to differ from the last one read. */
#define beat() if :: !was_reset -> beats = 1 - beats :: skip fi

active proctype firmware()
{
	if
	:: was_reset = true; reuse()
	:: skip
	fi
}

#ifdef FLAG_FOR_VERSION
#define unchanged(v) (version % 2 == (v) % 2)
#else
#define unchanged(v) (version == (v))
#endif

inline confirm()
{
#ifndef NO_CONFIRMATION
	mark = beats;
	atomic { beat() };
	if
	:: beats == mark -> goto skipped
	:: else
	fi;
#endif
	assert(overflowed[life(v)]);
	reported[life(v)] = true
}

active proctype monitor()
{
	byte v, my_place, my_size, my_receipt, mark, i;
	bool last;

round:	last = idle;
	v = version;
	my_place = place;
	my_size = size;
	my_receipt = receipt;
#ifndef NO_ENTRY_RECHECK
	if
	:: !unchanged(v) -> goto round
	:: else
	fi;
#endif
	if
	:: v % 2 == 0 -> assert(v == 0 || my_receipt == v - 1); goto round
	:: else -> assert(my_place == life(v) % 2 && my_size == my_place)
	fi;
	if
	:: word[my_place] != canary(v) ->
#ifndef NO_DAMAGE_RECHECK
		if
		:: !unchanged(v) -> goto round
		:: else
		fi;
#endif
		confirm()
	:: else
	fi;

	if
	:: last && !was_reset ->
		for (i : 0 .. LIVES - 1) {
			assert(overflowed[i] == (logged[i] || reported[i]))
		}
	:: else
	fi;
skipped:
	goto round
}
