/* SPDX-License-Identifier: MIT */
/* The numbers in a struct fallow_stats, under the names that every report gives them. */
#ifndef FALLOW_BASE_TEXT_FIGURES_H
#define FALLOW_BASE_TEXT_FIGURES_H

#include <stdbool.h>

#include <fallow/stats.h>

struct figure {
	char name[24];
	uint16_t offset;
	bool is_total; /* a running total, and not a gauge */
};

/* clang-format off */
#define FIGURE(name, is_total) { #name, offsetof(struct fallow_stats, name), is_total }
/* clang-format on */

static const struct figure figures[] = {
	FIGURE(live_bytes, false),
	FIGURE(used_bytes, false),
	FIGURE(peak_used_bytes, false),
	FIGURE(idle_bytes, false),
	FIGURE(reserved_bytes, false),
	FIGURE(fresh_bytes, true),
	FIGURE(returned_bytes, true),
	FIGURE(remapped_bytes, true),
	FIGURE(pager_moved_bytes, true),
	FIGURE(pager_copied_bytes, true),
	FIGURE(pager_populated_bytes, true),
	FIGURE(pager_faults, true),
	FIGURE(pager_sparse_blocks, true),
	FIGURE(pager_yields, true),
	FIGURE(pager_wasted_bytes, true),
	FIGURE(pager_fault_ns, true),
	FIGURE(pager_longest_fault_ns, false),
	FIGURE(young_collections, true),
	FIGURE(old_collections, true),
	FIGURE(full_collections, true),
	FIGURE(pause_ns, true),
	FIGURE(longest_pause_ns, false),
	FIGURE(cold_bytes, false),
	FIGURE(cold_stored_bytes, false),
	FIGURE(cold_file_bytes, false),
	FIGURE(cold_probed_bytes, true),
	FIGURE(cold_evicted_bytes, true),
	FIGURE(cold_restored_bytes, true),
	FIGURE(cold_faults, true),
	FIGURE(cold_lost_ns, true),
	FIGURE(cold_pauses, true),
	FIGURE(recycled_bytes, true),
};

static inline uint64_t figure_read(const struct figure *figure, const struct fallow_stats *stats)
{
	return *(const uint64_t *)(const void *)((const char *)stats + figure->offset);
}

#endif
