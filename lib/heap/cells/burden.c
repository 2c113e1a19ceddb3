// SPDX-License-Identifier: MIT
/*
 * A finalizer often stands for a descriptor, or for memory from malloc, and nothing tells how few of those the
 * program may have. So where they are dense, the heap collects as often as a share of the time allows.
 */
#include "heap/cells/burden.h"

#include "base/kernel/clock.h"

/* About what the record of a finalizer or link takes. */
#define RECORD_WEIGHT 64

/* While finalizers are falling due, each counts as this much. */
#define FINALIZER_WEIGHT 384

/* The time between two urgent collections, to that of one: while some finalizers fall due, and otherwise. */
#define GAP_FINALIZING 4
#define GAP_HOPING 16
#define URGENT_FINALIZERS_MIN 32

/* In collections, for an object that waits for others' finalizers to count as free. */
#define LONGEST_WAIT 64

/* Of the last two collections of one kind, the cheaper is the one that the machine did not hold up. */
struct cost {
	uint64_t last;
	uint64_t least;
};

static struct {
	size_t records[BURDEN_RECORD_KINDS];
	unsigned int barren; /* collections in a row that have made no finalizer due */
	uint64_t ended_at;
	struct cost young, full;

	size_t backlog;	      /* objects that wait for others' finalizers */
	size_t steady_count;  /* full collections since that last grew */
	size_t steady_needed; /* for it to be taken as steady */
} burden = { .steady_needed = 1 };

void burden_count(enum burden_records records, int change)
{
	if (change > 0 || burden.records[records])
		burden.records[records] += (size_t)change;
}

static bool burden_is_finalizing(void)
{
	return burden.barren < 2;
}

size_t burden_weight(void)
{
	const size_t each = size_min(burden_is_finalizing() ? FINALIZER_WEIGHT : RECORD_WEIGHT,
				     cells.policy.finalizer_weight);

	return burden.records[BURDEN_FINALIZERS] * each +
	       burden.records[BURDEN_LINKS] * RECORD_WEIGHT;
}

static uint64_t burden_usual_cost(bool may_be_young)
{
	return may_be_young ?
		       burden.young.least + burden.full.least / (cells.policy.most_young + 1) :
		       burden.full.least;
}

bool burden_is_urgent(bool may_be_young)
{
	const size_t count = burden.records[BURDEN_FINALIZERS];
	const uint64_t gap = burden_is_finalizing() ? GAP_FINALIZING : GAP_HOPING;

	return count >= URGENT_FINALIZERS_MIN &&
	       cells.figures.spent / count < cells.policy.finalizer_weight &&
	       clock_now() - burden.ended_at >= gap * burden_usual_cost(may_be_young);
}

/* Each time that this has been said too soon, it takes twice as long to say it again. */
static bool burden_backlog_is_steady(size_t backlog)
{
	if (backlog > burden.backlog && burden.backlog > LONGEST_WAIT &&
	    burden.steady_count > burden.steady_needed)
		burden.steady_needed *= 2;
	burden.steady_count = backlog > burden.backlog ? 0 : burden.steady_count + 1;
	burden.backlog = backlog;
	return burden.steady_count > burden.steady_needed;
}

/*
 * A long chain of ordered finalizers loses one object in each collection, and so is as good as alive. But if the
 * program is still making such chains, more headroom would only let it make more.
 */
struct mark_tally burden_soon_free(struct finalizers_census finalizers, struct mark_tally reprieved)
{
	const size_t backlog = finalizers.dead - finalizers.due;
	const size_t progress = size_max(size_excess(burden.backlog, backlog), 1);

	return burden_backlog_is_steady(backlog) && backlog > LONGEST_WAIT * progress ?
		       (struct mark_tally){ 0 } :
		       reprieved;
}

void burden_conclude(enum fallow_collection kind, struct finalizers_census finalizers,
		     uint64_t cost)
{
	struct cost *costs = kind == FALLOW_COLLECT_YOUNG ? &burden.young : &burden.full;

	*costs = (struct cost){ cost, costs->last ? size_min(cost, costs->last) : cost };
	burden.barren = finalizers.due ? 0 : burden.barren + burden_is_finalizing();
	burden.records[BURDEN_FINALIZERS] = burden.records[BURDEN_LINKS] = 0;
	burden.ended_at = clock_now();
}
