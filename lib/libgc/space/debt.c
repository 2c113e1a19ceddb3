// SPDX-License-Identifier: MIT
/*
 * A finalizer often stands for a file descriptor, or for memory from malloc, and nothing tells how few of those the
 * program may have. So where they are dense, the heap collects as often as a share of the time allows.
 */
#include "libgc/space/debt.h"

#include "base/kernel/clock.h"

/* About what the record of a finalizer or link takes. */
#define RECORD_WEIGHT 64

/* While finalizers are falling due, each counts as this much. */
#define FINALIZER_WEIGHT 384

/* The gap between two urgent collections, in multiples of one's cost: while finalizers fall due, and while none does. */
#define GAP_FINALIZING 4
#define GAP_HOPING 16
#define URGENT_FINALIZERS_MIN 32

/* An object that waits for other finalizers counts as free only if it should be within so many collections. */
#define LONGEST_WAIT 64

/* Of the last two collections of one kind, the cheaper is the one that the machine did not hold up. */
struct cost {
	uint64_t last;
	uint64_t least;
};

static struct {
	size_t records[DEBT_RECORD_KINDS];
	unsigned int fruitless; /* collections in a row that have made no finalizer due */

	struct cost young, full;

	size_t backlog;	      /* objects that wait for others' finalizers */
	size_t steady_count;  /* full collections since @backlog last grew */
	size_t steady_needed; /* of those, for it to be taken as steady */
} debt = { .steady_needed = 1 };

void debt_count(enum debt_records records, int change)
{
	cells_assert_locked();
	if (change > 0 || debt.records[records])
		debt.records[records] += (size_t)change;
}

static bool debt_is_finalizing(void)
{
	return debt.fruitless < 2;
}

size_t debt_weight(void)
{
	const size_t each = size_min(debt_is_finalizing() ? FINALIZER_WEIGHT : RECORD_WEIGHT,
				     cells.policy.finalizer_weight);

	return debt.records[DEBT_FINALIZERS] * each + debt.records[DEBT_LINKS] * RECORD_WEIGHT;
}

bool debt_is_urgent(void)
{
	const size_t count = debt.records[DEBT_FINALIZERS];
	const uint64_t gap = debt_is_finalizing() ? GAP_FINALIZING : GAP_HOPING;
	const uint64_t usual_cost =
		cells.may_be_young ?
			debt.young.least + debt.full.least / (cells.policy.most_young + 1) :
			debt.full.least;

	return count >= URGENT_FINALIZERS_MIN &&
	       cells.pacer.spent / count < cells.policy.finalizer_weight &&
	       clock_now() - cells.pacer.ended_at >= gap * usual_cost;
}

/* Whenever the backlog grows after it was taken as steady, it must stay level twice as long the next time. */
static bool debt_backlog_is_steady(size_t backlog)
{
	if (backlog > debt.backlog && debt.backlog > LONGEST_WAIT &&
	    debt.steady_count > debt.steady_needed)
		debt.steady_needed *= 2;
	debt.steady_count = backlog > debt.backlog ? 0 : debt.steady_count + 1;
	debt.backlog = backlog;
	return debt.steady_count > debt.steady_needed;
}

/*
 * A long chain of ordered finalizers loses one object in each collection, and so is as good as alive. But if the
 * program is still making such chains, more headroom would only let it make more.
 */
struct cell_bytes debt_soon_free(struct finalizer_counts finalizers, struct cell_bytes resurrected)
{
	const size_t backlog = finalizers.dead - finalizers.due;
	const size_t progress = size_max(size_excess(debt.backlog, backlog), 1);

	return debt_backlog_is_steady(backlog) && backlog > LONGEST_WAIT * progress ?
		       (struct cell_bytes){ 0 } :
		       resurrected;
}

void debt_conclude(enum fallow_collection kind, struct finalizer_counts finalizers, uint64_t cost)
{
	struct cost *costs = kind == FALLOW_COLLECT_YOUNG ? &debt.young : &debt.full;

	*costs = (struct cost){ cost, costs->last ? size_min(cost, costs->last) : cost };
	debt.fruitless = finalizers.due ? 0 : debt.fruitless + debt_is_finalizing();
	debt.records[DEBT_FINALIZERS] = debt.records[DEBT_LINKS] = 0;
}
