/* SPDX-License-Identifier: MIT */
/*
 * Programs take cells off lists with code of their own, so only a list's first cell can be sampled. It
 * gets the chance of the whole list's bytes, which is fair while lists are much shorter than the
 * sampling interval. Their lengths vary, so that no rhythm of the program's can match them.
 */
#include "libgc/space/samples.h"

#include <string.h>

#include "base/data/table.h"
#include "libgc/space/state.h"
#include "profile/sampler.h"

#define INTERVAL_SHARE 32

_Static_assert(sizeof(struct sample) == sizeof(uintptr_t), "a table's value holds a sample");

static struct {
	struct sampler sampler;
	struct table taken;
	uint64_t lists;
} samples;

_Atomic bool samples_exist;

size_t samples_most_cells(size_t size)
{
	const size_t most =
		relaxed_load(&profile_store.interval) / INTERVAL_SHARE / size_max(size, 1);

	return 1 + table_mix(++samples.lists) % (most + 1);
}

bool samples_count(size_t size)
{
	cells_assert_locked();
	return sampler_count(&samples.sampler, size);
}

void samples_add(struct span cell, struct caller caller)
{
	const struct sample sample = sample_take(cell.size, caller, NULL);
	struct table_entry *entry;

	fallow_cells_lock();
	entry = table_add(&samples.taken, (uintptr_t)cell.start);
	samples_exist = true;
	if (entry && !entry->value)
		memcpy(&entry->value, &sample, sizeof(sample));
	else
		sample_release(sample);
	fallow_cells_unlock();
}

static void samples_release(const struct table_entry *entry)
{
	struct sample sample;

	memcpy(&sample, &entry->value, sizeof(sample));
	sample_release(sample);
}

void samples_remove(const char *cell)
{
	struct table_entry *entry;

	fallow_cells_lock();
	entry = table_find(&samples.taken, (uintptr_t)cell);
	if (entry) {
		samples_release(entry);
		table_remove(&samples.taken, entry);
	}
	fallow_cells_unlock();
}

static bool samples_keep(struct table_entry *entry, UNUSED void *unused)
{
	if (cell_state((void *)entry->key) == CELL_MARKED)
		return true;
	samples_release(entry);
	return false;
}

void samples_drop_dead(void)
{
	table_filter(&samples.taken, samples_keep, NULL);
	samples_exist = samples.taken.count != 0;
}
