/* SPDX-License-Identifier: MIT */
/*
 * A model, for Spin, of the hand-over between a mutator and a concurrent marker, on a processor that orders as little
 * as arm64 does. See lib/heap/collectors/concurrent.h and lib/heap/spaces/cohort.h.
 *
 * The mutator's plain stores reach the marker one location at a time, in any order, until a fence or a lock drains
 * them. The marker's loads stay in order, since each has its address from the one before. Every object has one slot.
 * Defining NO_FENCE, NO_SHADING or NO_SLICE_COUNT takes one safeguard away, and must make an assertion fail.
 */
#define NIL 0
#define FIRST 1	 /* these two are roots */
#define SECOND 2
#define HIDDEN 3 /* old, and at the start only FIRST refers to it */
#define NEW 4	 /* it is allocated in a hole of a condemned block */
#define OBJECTS 5

#define STEPS 6

/* Memory as the marker sees it, and as the mutator does. */
byte slot[OBJECTS], own_slot[OBJECTS];
bool marked[OBJECTS], room_is_marked;

/* These are under the marking's lock. */
bool grey[OBJECTS];
byte slices;
bool is_over;

/* The mutator's own. */
bool remembered[OBJECTS];
byte held;

#define IS_GREY (grey[FIRST] || grey[SECOND] || grey[HIDDEN] || grey[NEW])

inline drain() {
	for (each : FIRST .. NEW) {
		slot[each] = own_slot[each]
	}
	marked[NEW] = marked[NEW] || room_is_marked
}

inline shade(object) {
	grey[object] = grey[object] || (object != NIL && !marked[object])
}

inline store(object) {
	remembered[object] = true;
	own_slot[object] = held
}

/* A young collection, and then a try at ending the marking. Stopping the marker is no part of it. */
inline pause() {
	drain();
	for (each : FIRST .. NEW) {
#ifndef NO_SHADING
		if
		:: remembered[each] -> shade(own_slot[each])
		:: else
		fi;
#endif
		remembered[each] = false
	}
	shade(held);
#ifdef NO_SLICE_COUNT
	is_over = !IS_GREY;
#else
	is_over = !IS_GREY && slices == 0;
#endif
	for (each : FIRST .. NEW) {
		assert(!is_over || !marked[each] || own_slot[each] == NIL || marked[own_slot[each]])
	}
	assert(!is_over || (marked[FIRST] && marked[SECOND]))
}

proctype mutator() {
	byte steps, each;

	do
	:: atomic { steps < STEPS && !is_over ->
		steps++;
		if
		:: held = NIL
		:: held = own_slot[FIRST]
		:: held = own_slot[SECOND]
		:: store(FIRST)
		:: store(SECOND)
		:: room_is_marked -> store(NEW)
		:: !room_is_marked ->
			room_is_marked = true;
#ifndef NO_FENCE
			drain();
#endif
			held = NEW
		fi }
	:: atomic { !is_over -> pause() }
	:: is_over -> break
	od
}

proctype memory() {
end:	do
	:: slot[FIRST] = own_slot[FIRST]
	:: slot[SECOND] = own_slot[SECOND]
	:: slot[NEW] = own_slot[NEW]
	:: marked[NEW] = marked[NEW] || room_is_marked
	od
}

proctype marker() {
	byte object, found;

end:	do
	:: atomic { !is_over && IS_GREY ->
		if
		:: grey[FIRST] -> object = FIRST
		:: grey[SECOND] -> object = SECOND
		:: grey[HIDDEN] -> object = HIDDEN
		:: grey[NEW] -> object = NEW
		fi;
		grey[object] = false;
		slices++ }
		/* It goes on to what it finds without the lock, or gives that back. */
		do
		:: object != NIL && !marked[object] ->
			assert(object != NEW);
			marked[object] = true;
			found = slot[object];
			object = found
		:: atomic { grey[object] = object != NIL; slices--; object = NIL; found = NIL; break }
		:: atomic { object != NIL && marked[object] -> object = NIL }
		od
	od
}

init {
	atomic {
		slot[FIRST] = HIDDEN;
		own_slot[FIRST] = HIDDEN;
		grey[FIRST] = true;
		grey[SECOND] = true;
		run mutator();
		run memory();
		run marker()
	}
}
