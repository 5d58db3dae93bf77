/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The counting of rerand_refs.h, as wrappers and the mover do it.  A statement
 * is one instruction's access to shared memory.  x86 lets a load pass an earlier
 * store, which matters where NO_LOCK and NO_FENCE take the barriers away.  SLOTS and
 * MOVES come from the command line.
 */

#define CPUS	2
#define CALLERS 2

byte entered[CPUS * SLOTS], left[CPUS * SLOTS];
byte current;
byte buffered = SLOTS; /* a store to current that only the mover sees so far */
bool mapped[SLOTS];
byte inside[SLOTS], finished;

/* Each caller enters on a CPU of its own, and leaves on either. */
#define enter() entered[cpu * SLOTS + slot]++
#define leave() atomic { if :: left[slot]++ :: left[SLOTS + slot]++ fi; slot = 0 }

proctype caller(byte cpu)
{
	byte slot;

again:	slot = current;
#if defined(NO_RECHECK)
	enter();
#elif defined(NO_LOCK)
	if
	:: current == slot -> enter()
	:: else -> goto again
	fi;
#else
	enter();
	if
	:: current == slot
	:: else -> leave(); goto again
	fi;
#endif
	atomic { assert(mapped[slot]); inside[slot]++ }
	/* It runs or sleeps here, for any number of moves. */
	inside[slot]--;
#ifndef EXIT_UNCOUNTED
	leave();
#endif
	finished++
}

inline reap() {
	for (s : 0 .. SLOTS - 1) {
		if
		:: mapped[s] && s != newest ->
#if defined(ENTERED_FIRST)
			sum = entered[s]; sum = sum + entered[SLOTS + s];
			sum = sum - left[s]; sum = sum - left[SLOTS + s];
#elif defined(ONE_COUNT)
			sum = entered[s] - left[s];
			sum = sum + entered[SLOTS + s] - left[SLOTS + s];
#else
			sum = -left[s]; sum = sum - left[SLOTS + s];
			sum = sum + entered[s]; sum = sum + entered[SLOTS + s];
#endif
			if
			:: atomic { sum == 0 -> assert(inside[s] == 0); mapped[s] = false }
			:: else -> sum = 0
			fi
		:: else
		fi
	}
}

inline drain() {
	atomic { buffered < SLOTS -> current = buffered; buffered = SLOTS }
}

proctype store_buffer()
{
end:	do
	:: drain()
	od
}

init
{
	byte move, newest, s;
	short sum;

	atomic {
		mapped[0] = true;
		for (s : 0 .. CALLERS - 1) { run caller(s % CPUS) }
		run store_buffer()
	}
	for (move : 1 .. MOVES) {
		/* The lowest free slot, so that slots are soon used again. */
		atomic {
			s = 0;
			do
			:: s < SLOTS && mapped[s] -> s++
			:: else -> break
			od
		}
		if
		:: s < SLOTS ->
			mapped[s] = true;
			atomic { buffered == SLOTS -> newest = s; buffered = s }
#ifndef NO_FENCE
			buffered == SLOTS
#endif
		:: else
		fi;
		reap()
	}

	/* Nothing stays pinned once the calls have ended. */
	finished == CALLERS;
	reap();
	for (s : 0 .. SLOTS - 1) { assert(mapped[s] == (s == newest)) }
}
