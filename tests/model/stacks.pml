/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The lists of rerand_stacks.c, with the wrappers' two exchanges.  Every store
 * that hands a stack over is locked, so the order of stores needs no model.
 *
 * Stacks are numbered from 1.  An address is a stack's number plus a multiple
 * of MOVED, so that one which has been unmapped can be told from the present.
 * CPUS and MOVES come from the command line.
 */

#define STACKS	3
#define CALLERS 2
#define MOVED	4

#define USED(cpu, parity) (4 * (cpu) + (parity) % 2)
#define STALE(cpu)	  (4 * (cpu) + 2)
#define CLEAN(cpu)	  (4 * (cpu) + 3)

byte head[CPUS], first[4 * CPUS], pops[4 * CPUS];
byte base[STACKS + 1], next[STACKS + 1], born[STACKS + 1];
byte generation, finished;
bool touched[STACKS + 1], busy[STACKS + 1];

#ifdef NO_POP_COUNT
#define COUNT 0
#else
#define COUNT 1
#endif

/* A compare-and-swap that fails reloads, so only its last try is a step. */
inline push(list) {
	atomic { next[stack] = first[list]; first[list] = stack; stack = 0 }
}

inline pop(list) {
	atomic { from = list; stack = first[from]; seen = pops[from] }
	do
	:: stack == 0 -> break
	:: else ->
		after = next[stack];
		atomic {
			if
			:: first[from] == stack && pops[from] == seen ->
				first[from] = after; pops[from] = seen + COUNT; break
			:: else -> stack = first[from]; seen = pops[from]
			fi
		}
	od;
	atomic { from = 0; seen = 0; after = 0 }
}

inline pop_clean(which) {
	pop(CLEAN(which));
	if
	:: stack != 0 -> born[stack] = generation
	:: else
	fi
}

inline exchange() {
	atomic { after = head[cpu]; head[cpu] = address; address = after; after = 0 }
}

inline describe() {
	atomic { stack = address % MOVED; assert(base[stack] == address); address = 0 }
}

inline migrate() {
	if
	:: cpu = 0
	:: cpu = CPUS - 1
	fi
}

inline call() {
	migrate();
#ifdef PLAIN_HEAD
	address = head[cpu]; head[cpu] = 0;
#else
	exchange();
#endif
	/* __rerand_borrow() */
	do
	:: address == 0 && tried < CPUS ->
		pop(USED((cpu + tried) % CPUS, generation));
		if
		:: stack == 0 -> pop_clean((cpu + tried) % CPUS)
		:: else
		fi;
		atomic { address = base[stack]; stack = 0; tried++ }
	:: else -> tried = 0; break
	od;

	if
	:: address != 0 ->
		atomic {
			on = address % MOVED;
			assert(base[on] == address && !busy[on]);
			busy[on] = true; touched[on] = true
		}
		migrate();
#ifdef GIVE_BACK_EARLY
		exchange();
		atomic { busy[on] = false; on = 0 }
#else
		atomic { busy[on] = false; on = 0 }
		exchange();
#endif
#ifdef DROP_DISPLACED
		address = 0;
#endif
	:: else
	fi;

	/* __rerand_give_back() */
	if
	:: address != 0 && born[address % MOVED] == generation -> exchange()
	:: else
	fi;
	if
	:: address != 0 ->
		describe();
		from = (born[stack] == generation -> USED(cpu, generation) : STALE(cpu));
		push(from);
		from = 0
	:: else
	fi
}

proctype caller()
{
	byte address, after, cpu, from, on, seen, stack, tried;

	call();
	atomic { cpu = 0; finished++ }
}

inline renew(old) {
	do
	:: pop(old);
		if
		:: stack == 0 -> break
		:: else ->
			atomic {
				assert(!busy[stack]);
				base[stack] = base[stack] + MOVED; touched[stack] = false
			}
			push(CLEAN(cpu))
		fi
	od
}

inline replace() {
	generation++;
	for (cpu : 0 .. CPUS - 1) {
		address = head[cpu];
		if
		:: address != 0 && !touched[address % MOVED] ->
			atomic { born[address % MOVED] = generation; address = 0 }
		:: address == 0 || touched[address % MOVED] || cpu == generation % CPUS ->
			pop_clean(cpu);
#ifdef STORE_HEAD
			atomic { head[cpu] = base[stack]; stack = 0 }
#else
			atomic { address = base[stack]; stack = 0 }
			exchange();
#endif
			if
			:: address != 0 -> describe(); push(STALE(cpu))
			:: else
			fi
		fi;
		renew(USED(cpu, generation - 1));
#ifndef KEEP_STALE
		renew(STALE(cpu))
#endif
	}
}

init
{
	byte address, after, cpu, from, move, seen, stack;

	atomic {
		for (move : 1 .. STACKS) {
			base[move] = move; stack = move; push(CLEAN(move % CPUS))
		}
		for (move : 1 .. CALLERS) { run caller() }
	}
	for (move : 1 .. MOVES) { replace() }

	/* Two more moves leave no stack where it was used, and none lost. */
	atomic {
		finished == CALLERS;
		for (move : 1 .. 2) { replace() }
		for (move : 1 .. STACKS) { assert(!touched[move]) }
		for (cpu : 0 .. CPUS - 1) {
			busy[head[cpu] % MOVED] = true;
			stack = first[CLEAN(cpu)];
			do
			:: stack != 0 -> assert(!busy[stack]); busy[stack] = true; stack = next[stack]
			:: else -> break
			od
		}
		for (move : 1 .. STACKS) { assert(busy[move]) }
	}
}
