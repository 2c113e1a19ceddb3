/* SPDX-License-Identifier: MIT */
/* Shares out the lists of a concurrent cycle. */
#include "heap/collectors/marking.h"

#include <string.h>

#include "base/data/table.h"
#include "base/kernel/clock.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/collectors/discover.h"
#include "heap/collectors/interior.h"
#include "heap/collectors/trace.h"
#include "heap/spaces/candidates.h"

#define SLICE_ENTRIES 1024
#define TAKEN_MAX (SLICE_ENTRIES / 2)

/* The last pause reads a weak list of this length in any case. A chain of ephemerons would need endless passes. */
#define PASS_LEAST 256
#define PASSES_MAX 8

/* For a thread that waits for another's slice. */
#define NAP (50 * MICROSECOND)

#define STRESS_ENTRIES 64
#define STRESS_SLEEPS_ONE_IN 4

/* What a slice has taken, besides the entries on its tracer's stack. */
struct slice {
	size_t weak_count;
	uintptr_t weak[TAKEN_MAX];
};

static struct marking *marking_of(const struct tracer *tracer)
{
	return &tracer->visitor.heap->collectors.marking;
}

static void marking_lock(struct marking *marking)
{
	fork_notice();
	lock_acquire(&marking->lock);
}

static bool marking_wants_pass(const struct marking *marking)
{
	const struct findings *found = &marking->found;

	return marking->passes_left && found->marked != marking->marked_at_pass &&
	       found->of[FINDING_WEAK].count > (settings.stress ? 0 : PASS_LEAST) &&
	       !found->of[FINDING_DEFERRED].count;
}

static bool marking_has_concurrent_work(const struct marking *marking)
{
	return marking->found.of[FINDING_GREY].count || marking->unchecked.count ||
	       marking_wants_pass(marking);
}

static void marking_unlock(struct marking *marking)
{
	const struct findings *found = &marking->found;

	relaxed_store(&marking->marked, found->marked);
	relaxed_store(&marking->has_deferred, found->of[FINDING_DEFERRED].count);
	relaxed_store(&marking->needs_pause,
		      found->is_incomplete ||
			      (!marking->slices && !marking_has_concurrent_work(marking)));
	lock_release(&marking->lock);
}

/* The oldest entry stays, since it tends to lead to the most work, and another thread may want some. */
static size_t marking_take_from(struct vector *from, uintptr_t *to)
{
	const size_t count = size_min(from->count - (from->count > 1), TAKEN_MAX);

	from->count -= count;
	if (count)
		memcpy(to, from->words + from->count, count * sizeof(*to));
	return count;
}

/* Begins a slice, if there is anything for @tracer. */
static bool marking_take(struct marking *marking, struct tracer *tracer, struct slice *slice)
{
	struct findings *found = &marking->found;
	const bool takes_deferred =
		!tracer->visitor.is_beside_program && found->of[FINDING_DEFERRED].count;

	lock_assert_held(&marking->lock);
	ASSERT(!gc_tracer_depth(&tracer->gc));
	slice->weak_count = 0;
	if (found->is_incomplete)
		return false;
	tracer->gc.top += marking_take_from(
		&found->of[takes_deferred ? FINDING_DEFERRED : FINDING_GREY], tracer->gc.stack);
	if (!gc_tracer_depth(&tracer->gc)) {
		if (!marking->unchecked.count && !marking->slices && marking_wants_pass(marking)) {
			const struct vector empty = marking->unchecked;

			marking->unchecked = found->of[FINDING_WEAK];
			found->of[FINDING_WEAK] = empty;
			marking->marked_at_pass = found->marked;
			marking->passes_left--;
		}
		slice->weak_count = marking_take_from(&marking->unchecked, slice->weak);
		if (!slice->weak_count)
			return false;
	}
	marking->slices++;
	return true;
}

static void marking_give(struct marking *marking, struct tracer *tracer)
{
	struct vector stack = { tracer->gc.stack, gc_tracer_depth(&tracer->gc),
				ARRAY_SIZE(tracer->gc.stack) };

	lock_assert_held(&marking->lock);
	for (struct vector *found = &tracer->found.of[FINDING_REFERRER]; found->count;)
		candidates_list(&tracer->visitor.heap->spaces.candidates,
				found->words[--found->count]);
	findings_take(&marking->found, &tracer->found);
	marking->found.is_incomplete |=
		!vector_move(&marking->found.of[FINDING_GREY], &stack, stack.count);
	tracer->gc.top = tracer->gc.stack;
}

/* Under FALLOW_STRESS a slice is short, and may sleep with its entries. What has been marked so far decides both. */
static size_t marking_stress(const struct tracer *tracer, uint64_t turn)
{
	const uint64_t random =
		table_mix(relaxed_load(&marking_of(tracer)->marked) + turn + settings.stress);

	if (tracer->visitor.is_beside_program && !(random / STRESS_ENTRIES % STRESS_SLEEPS_ONE_IN))
		clock_sleep(MICROSECOND);
	return 1 + random % STRESS_ENTRIES;
}

/* Runs a slice that has been taken, without the lock meanwhile. */
static void marking_run(struct marking *marking, struct tracer *tracer, const struct slice *slice)
{
	const uint64_t began_at = clock_now();

	marking_unlock(marking);
	if (!tracer->visitor.is_beside_program)
		interior_find_deferred(tracer);
	for (size_t i = 0; i < slice->weak_count; i++)
		discover_check_listed(tracer, slice->weak[i]);
	tracer->gc.budget = settings.stress ? marking_stress(tracer, 0) : SLICE_ENTRIES;
	gc_tracer_drain(&tracer->gc);
	tracer->gc.budget = GC_UNBOUNDED;
	if (settings.stress)
		marking_stress(tracer, 1);
	relaxed_add(&marking->time, clock_now() - began_at);
	marking_lock(marking);
	marking_give(marking, tracer);
	/* A fork from a signal handler resets the count. */
	marking->slices -= marking->slices > 0;
}

static struct tracer *marking_take_tracer(struct fallow_heap *heap)
{
	struct marking *marking = &heap->collectors.marking;
	struct tracer *tracer = marking->idle_tracers ?: trace_create(heap);

	if (!tracer)
		return NULL;
	marking->idle_tracers = tracer->next_idle;
	tracer->flags = TRACE_CONCURRENT | tracer_standing_flags(heap);
	tracer->visitor.is_beside_program = true;
	return tracer;
}

bool marking_slice(struct fallow_heap *heap)
{
	struct marking *marking = &heap->collectors.marking;
	struct tracer *tracer = NULL;
	struct slice slice;
	bool has_run;

	marking_lock(marking);
	if (!marking->is_held)
		tracer = marking_take_tracer(heap);
	has_run = tracer && marking_take(marking, tracer, &slice);
	if (has_run)
		marking_run(marking, tracer, &slice);
	if (tracer) {
		tracer->next_idle = marking->idle_tracers;
		marking->idle_tracers = tracer;
	}
	marking_unlock(marking);
	return has_run;
}

static bool marking_run_in_background(struct gc_background *background)
{
	struct fallow_heap *heap =
		container_of(background, struct fallow_heap, collectors.marking.background);
	struct marking *marking = &heap->collectors.marking;
	bool expects_more;

	if (marking_slice(heap))
		return true;
	marking_lock(marking);
	expects_more = marking->slices && !marking->is_held;
	marking_unlock(marking);
	if (expects_more)
		clock_sleep(NAP);
	return expects_more;
}

/* The lists cannot even be freed if a thread was changing them. */
static void marking_recover(struct gc_background *background)
{
	struct fallow_heap *heap =
		container_of(background, struct fallow_heap, collectors.marking.background);
	struct marking *marking = &heap->collectors.marking;

	if (lock_break(&marking->lock)) {
		for (size_t i = 0; i < heap->spaces.candidates.count; i++)
			heap->spaces.candidates.all[i].referrers = (struct vector){ 0 };
		marking->found = (struct findings){ .is_incomplete = true };
		marking->unchecked = (struct vector){ 0 };
		marking->idle_tracers = NULL;
	}
	marking->found.is_incomplete |= marking->slices > 0;
	marking->slices = 0;
}

void marking_init(struct marking *marking)
{
	lock_init(&marking->lock, RANK_MARKING);
	marking->background.slice = marking_run_in_background;
	marking->background.recover = marking_recover;
}

bool marking_accept(struct tracer *tracer)
{
	struct marking *marking = marking_of(tracer);
	bool is_complete;

	marking_lock(marking);
	marking_give(marking, tracer);
	is_complete = !marking->found.is_incomplete;
	marking_unlock(marking);
	return is_complete;
}

bool marking_drain(struct tracer *tracer, uint64_t deadline)
{
	struct marking *marking = marking_of(tracer);
	struct slice slice;
	bool is_done;

	marking_lock(marking);
	marking_give(marking, tracer);
	do {
		if (marking_take(marking, tracer, &slice)) {
			marking_run(marking, tracer, &slice);
		} else if (marking->slices && deadline == NEVER) {
			marking_unlock(marking);
			clock_sleep(NAP);
			marking_lock(marking);
		} else {
			break;
		}
	} while (clock_now() < deadline);
	is_done = !marking->slices && !marking->found.is_incomplete &&
		  !marking->found.of[FINDING_DEFERRED].count &&
		  !marking_has_concurrent_work(marking);
	marking->is_held |= is_done;
	marking_unlock(marking);
	return is_done;
}

void marking_hold(struct marking *marking)
{
	marking_lock(marking);
	for (marking->is_held = true; marking->slices; marking_lock(marking)) {
		marking_unlock(marking);
		clock_sleep(NAP);
	}
	marking_unlock(marking);
}

void marking_resume(struct fallow_heap *heap)
{
	struct marking *marking = &heap->collectors.marking;
	bool has_work;

	marking_lock(marking);
	marking->is_held = false;
	has_work = marking_has_concurrent_work(marking);
	marking_unlock(marking);
	if (has_work)
		gc_background_start(&marking->background, heap->collectors.runway.threads);
}

void marking_allow_passes(struct marking *marking)
{
	marking_lock(marking);
	marking->passes_left = PASSES_MAX;
	marking_unlock(marking);
}

void marking_end(struct fallow_heap *heap)
{
	struct marking *marking = &heap->collectors.marking;
	struct findings *found = &marking->found;

	gc_background_stop(&marking->background);
	marking_lock(marking);
	marking_give(marking, heap->collectors.tracer);
	for (size_t i = 0; i < found->of[FINDING_WEAK].count; i++)
		discover_unlist(found->of[FINDING_WEAK].words[i]);
	if (found->is_incomplete || marking->unchecked.count) {
		gc_for_each_block(block, &heap->blocks)
			gc_bitmap_wipe(GC_LISTED, block);
	}
	/* Unmapping them could keep the pause waiting for another thread's page fault. */
	for (enum finding kind = 0; kind < FINDINGS; kind++)
		found->of[kind].count = 0;
	found->marked = marking->unchecked.count = 0;
	found->is_incomplete = false;
	marking->passes_left = 0;
	marking->marked_at_pass = 0;
	marking->is_held = false;
	relaxed_store(&marking->time, 0);
	marking_unlock(marking);
}

void marking_trim(struct fallow_heap *heap)
{
	struct marking *marking = &heap->collectors.marking;

	ASSERT(heap->collectors.phase == FALLOW_PHASE_IDLE);
	if (heap->collectors.tracer)
		findings_free(&heap->collectors.tracer->found);
	findings_free(&marking->found);
	vector_free(&marking->unchecked);
	for (struct tracer *tracer; (tracer = marking->idle_tracers); trace_destroy(tracer))
		marking->idle_tracers = tracer->next_idle;
}
