/* SPDX-License-Identifier: MIT */
/* Random changes to a local graph and to the shared one. */
#include "selftests/shared/support/seat.h"

#include <sched.h>

#include "selftests/harness/spawn.h"

#define HUGE_LENGTH 22000
#define POSITIONS 16

static size_t seat_below(struct seat *seat, size_t bound)
{
	seat->random = seat->random * 6364136223846793005 + 1442695040888963407;
	return (seat->random >> 33) % bound;
}

static struct fallow_thread *seat_owner(const struct seat *seat, size_t place)
{
	return place < SEAT_ROOTS + SEAT_LOCAL_REFS ? seat->local : seat->shared;
}

static struct thing *seat_get(struct seat *seat, size_t place)
{
	return graph_expect(place < SEAT_ROOTS ? seat->roots[place] :
						 fallow_decode(seat_owner(seat, place),
							       seat->refs[place - SEAT_ROOTS]),
			    seat->expected[place]);
}

static void seat_keep(struct seat *seat, struct thing *thing)
{
	const bool is_local = thing && !thing->shadow->is_shared;
	const size_t place = seat_below(seat, SEAT_PLACES - (is_local ? SEAT_SHARED_REFS : 0));

	seat->expected[place] = thing ? thing->shadow : NULL;
	if (place < SEAT_ROOTS)
		seat->roots[place] = (fallow_value)thing;
	else
		fallow_ref_set(seat_owner(seat, place), seat->refs[place - SEAT_ROOTS],
			       (fallow_value)thing);
}

/* One of a few slots all along the object, so that what is stored is found again. */
static size_t seat_slot(struct seat *seat, const struct thing *thing)
{
	return seat_below(seat, POSITIONS) * thing->array.length / POSITIONS;
}

static struct thing *seat_hub(struct seat *seat)
{
	return seat->exchange->hubs[seat_below(seat, SEAT_HUBS)];
}

static struct thing *seat_pick(struct seat *seat)
{
	struct thing *hub = seat_hub(seat);
	struct thing *thing = seat_below(seat, 8) ? seat_get(seat, seat_below(seat, SEAT_PLACES)) :
						    graph_load(hub, seat_slot(seat, hub));

	for (size_t hops = seat_below(seat, 5); thing && hops; hops--) {
		struct thing *next = graph_load(thing, seat_slot(seat, thing));

		thing = next ? next : thing;
	}
	return thing;
}

static void seat_link(struct seat *seat, struct thing *holder, struct thing *target)
{
	if (!holder || (holder->shadow->is_shared && target && !target->shadow->is_shared))
		return;
	if (fallow_class_of(holder) == graph.mixed && !seat_below(seat, 2))
		graph_store_weak(seat->local, holder, target);
	else
		graph_store(seat->local, holder, seat_slot(seat, holder), target);
}

static void seat_create(struct seat *seat)
{
	static const enum fallow_space spaces[8] = { FALLOW_SPACE_OLD, FALLOW_SPACE_NON_MOVABLE };
	struct fallow_thread *thread = seat_below(seat, 2) ? seat->local : seat->shared;
	const struct fallow_class *type = seat_below(seat, 3) ? graph.strong : graph.mixed;
	const size_t dice = seat_below(seat, 1000);
	const size_t length = !dice ? HUGE_LENGTH : dice < 100 ? 64 + 6 * dice : 1 + dice % 5;
	struct thing *thing = dice >= 990 ?
				      graph_new_code(thread, length) :
				      graph_new(thread, type, length, spaces[seat_below(seat, 8)]);

	if (!seat_below(seat, 16))
		graph_add_finalizer(thread, thing);
	seat_link(seat, thing, seat_pick(seat));
	if (seat_below(seat, 4))
		seat_link(seat, seat_pick(seat), thing);
	else
		seat_keep(seat, thing);
}

static void seat_litter(struct seat *seat)
{
	struct fallow_thread *thread = seat_below(seat, 3) ? seat->local : seat->shared;

	if (!fallow_allocate_array(thread, team.bytes, seat_below(seat, 16 * KIB)))
		FAIL("%s", fallow_last_error(thread)->message);
}

void seat_walk_roots(struct seat *seat, struct fallow_thread *thread, struct graph_census *census)
{
	for (size_t place = 0; place < SEAT_ROOTS; place++)
		graph_walk(thread, seat_get(seat, place), census);
}

static void seat_swap(struct seat *seat, struct thing *thing)
{
	struct vector *mailbox = seat->exchange->mailboxes[seat_below(seat, SEAT_MAILBOXES)];

	if (!thing || thing->shadow->is_shared)
		seat_keep(seat, graph_swap(seat->local, mailbox, seat_below(seat, 4), thing));
}

/* Only the pin keeps the last object, which must be as and where it was. */
static void seat_pin(struct seat *seat, struct thing *thing)
{
	if (graph_expect((fallow_value)seat->pinned, seat->pinned_shadow))
		fallow_unpin(seat->local, seat->pinned);
	if (thing)
		ASSERT_EQ(0, fallow_pin(seat->local, thing));
	seat->pinned = thing;
	seat->pinned_shadow = thing ? thing->shadow : NULL;
}

static _Thread_local struct seat *forking_seat;

static void seat_collect_in_child(void)
{
	struct seat *seat = forking_seat;

	ASSERT_EQ(0, fallow_collect(seat->shared, FALLOW_COLLECT_YOUNG));
	fallow_verify(seat->shared);
	seat->census.stamp++;
	seat_walk_roots(seat, seat->local, &seat->census);
}

/* ThreadSanitizer lets the child of a threaded process start no marker. */
static void seat_fork(struct seat *seat)
{
	forking_seat = seat;
	if (SCALE == 1)
		EXPECT_EQ(0, spawn_fork(seat_collect_in_child));
}

static void seat_pause(struct seat *seat)
{
	const size_t dice = seat_below(seat, 40);
	const enum fallow_collection kind = (enum fallow_collection)seat_below(seat, 3);

	if (dice < 4) {
		ASSERT_EQ(0, fallow_collect(seat->local, dice ? FALLOW_COLLECT_YOUNG : kind));
	} else if (dice == 4) {
		ASSERT_EQ(0, fallow_collect(seat->shared, kind));
	} else if (dice == 5) {
		fallow_request_collection(seat_below(seat, 2) ? seat->heap : team.heap, kind);
	} else if (dice < 10) {
		fallow_forbid_collection(seat->local);
		seat_create(seat);
		fallow_allow_collection(seat->local);
	} else if (dice < 13) {
		ASSERT_EQ(0, fallow_collect(seat->shared, FALLOW_COLLECT_YOUNG));
	} else if (dice < 16) {
		fallow_finalizers_run(seat_below(seat, 2) ? seat->local : seat->shared);
	} else if (dice < 26) {
		fallow_blocking_begin(seat->local);
		sched_yield();
		fallow_blocking_end(seat->local);
	} else {
		fallow_safepoint(seat->local);
	}
}

static void seat_step(struct seat *seat)
{
	const size_t dice = seat_below(seat, 100);
	struct thing *thing = seat_pick(seat);

	if (dice < 40)
		seat_create(seat);
	else if (dice < 65)
		seat_link(seat, seat_pick(seat), dice < 60 ? thing : NULL);
	else if (dice < 67)
		seat_swap(seat, thing);
	else if (dice < 68)
		seat_pin(seat, thing);
	else if (dice < 72)
		seat_link(seat, seat_hub(seat), thing);
	else if (dice < 78 || (dice < 88 && thing && (thing = graph_load_weak(seat->local, thing))))
		seat_keep(seat, thing);
	else if (dice >= 88 && dice < 97)
		seat_litter(seat);
	else if (dice >= 97)
		seat_pause(seat);
}

void seat_work(struct seat *seat, struct fallow_thread *local, size_t steps)
{
	seat->local = local;
	seat->shared = team_attach(team.heap);
	for (size_t place = SEAT_ROOTS; place < SEAT_PLACES; place++) {
		seat->expected[place] = NULL;
		seat->refs[place - SEAT_ROOTS] =
			fallow_ref_add(seat_owner(seat, place),
				       place % 2 ? FALLOW_REF_HANDLE : FALLOW_REF_LOCAL, 0);
	}
	while (steps--)
		seat_step(seat);
	if (!seat_below(seat, 8))
		seat_fork(seat);
	seat_pin(seat, NULL);
	seat->census.stamp++;
	seat_walk_roots(seat, local, &seat->census);
	for (size_t place = SEAT_ROOTS; place < SEAT_PLACES; place++)
		graph_walk(local, seat_get(seat, place), &seat->census);
}
