/* SPDX-License-Identifier: MIT */
/* Goes round the units, as a clock's hand does. A page is compared in a quarantine, so that no write is lost. */
#include "cold/repay.h"

#include "cold/compressor.h"
#include "cold/loan.h"
#include "cold/probing.h"
#include "cold/restore.h"

static struct {
	char *unit;   /* NULL between laps */
	char *cursor; /* see scope_survey() */
} hand;

/* Ends @range's probe, whoever began it. */
static void repay_end_probe(struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		if (!cluster->quarantined || cluster->may_be_held)
			continue;
		compressor_drop_unchanged(cluster, quarantine_of_cluster(range, cluster));
		restore_pages(range, cluster, cluster->quarantined, COLD_STORE_RANDOM);
	}
	quarantine_tidy(range);
}

/* Returns false if another thread was in the way. */
static bool repay_range(struct cold_range *range, struct scope_unit *found)
{
	struct presence presence;
	bool is_done;

	repay_end_probe(range);
	if (range->quarantine || presence_read(&presence, range->start))
		return true;
	for_each_cluster(index)
		found->pages.of[index] &=
			presence.own.of[index] & pageset_without(range->clusters[index].borrowed,
								 range->clusters[index].discarding);
	is_done = !pagesets_size(&found->pages) || probing_begin(range->start, found, &presence);
	repay_end_probe(range);
	return is_done;
}

static bool repay_has_borrowed(const struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		if (cluster->borrowed)
			return true;
	}
	return false;
}

/* What has left the scope will not be met again. */
static void repay_begin_lap(void)
{
	scope_begin_round();
	for_each_cold_range(range) {
		if (scope_next_unit(range->start) != range->start)
			loan_forgive(range);
	}
	hand = (typeof(hand)){ .unit = scope_next_unit((char *)geometry_unit()) };
}

void repay_step(void)
{
	bool has_repaid = false;

	if (!loan_is_overdrawn())
		return;
	if (!hand.unit)
		repay_begin_lap();
	while (hand.unit && !has_repaid) {
		struct cold_range *range = cold_range_find(hand.unit);
		char *cursor = hand.cursor;
		struct scope_unit found;

		has_repaid = range && repay_has_borrowed(range);
		if (!scope_survey(hand.unit, &cursor, &found) ||
		    (has_repaid && !repay_range(range, &found)))
			return;
		if (has_repaid)
			loan_forgive(range);
		hand = (typeof(hand)){ scope_next_unit(hand.unit + geometry_unit()), cursor };
	}
}
