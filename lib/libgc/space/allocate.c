/* SPDX-License-Identifier: MIT */
/* The slow paths of allocation, which collect when that is due; and freeing. */
#include <string.h>

#include "base/message.h"
#include "base/settings.h"
#include "libgc/space/batch.h"
#include "libgc/space/collect.h"
#include "libgc/space/lock.h"
#include "libgc/space/mutator.h"
#include "libgc/space/premark.h"
#include "libgc/space/samples.h"
#include "libgc/space/sizing.h"
#include "profile/sampler.h"
#include "profile/window.h"
#include "region/purge.h"

/* A thread that has freed this much of a class lets the others have it. */
#define FREED_MAX (128 * KIB)

/* A thread's first list of a class has about this much, and each of the next few twice as much again. */
#define FIRST_LIST_BYTES ((size_t)128)
#define GROWING_LISTS 6

/* Under FALLOW_STRESS, a list is this share of the allocations between two collections. */
#define STRESS_SHARE 16

static size_t until_stress;

static void allocate_under_stress(struct cell_batch *batch)
{
	batch->most = size_min(batch->most, settings.stress / STRESS_SHARE + 1);
	if (!until_stress) {
		if (!premark_is_stressed() || (!cells.is_premarking && !collect_begin_premarking()))
			collect_run_unasked();
		until_stress = settings.stress;
	}
	until_stress = size_excess(until_stress, batch->size > CELL_CLASSED_MAX ? 1 : batch->most);
}

static bool allocate_take(struct cell_batch *batch)
{
	if (cells.cycle.phase != GC_PHASE_IDLE)
		message_abort("a callback has allocated during a collection");
	if (unlikely(settings.stress))
		allocate_under_stress(batch);
	if (unlikely(sizing_is_pressed()))
		collect_run_pressed();
	collect_poll(batch->size);
	if (batch_take_holes(batch))
		return true;
	if (!cells.is_premarking && sizing_is_due(batch->size) && collect_run_unasked() &&
	    batch_take_holes(batch))
		return true;
	if (batch_take_slab(batch))
		return true;
	collect_run_for_room();
	purge_make_room();
	return batch_take_holes(batch) || batch_take_slab(batch);
}

static void allocate_list(size_t size, unsigned int kind, size_t most, void **list,
			  struct caller caller)
{
	struct cell_batch batch;
	bool is_taken, is_sampled;

	batch.size = size;
	batch.kind = kind;
	batch.most = most;
	batch.took_block = false;
	fallow_cells_lock();
	if (kind >= cells.kind_count)
		message_abort("there is no kind %u of object", kind);
	if (sampler_is_on())
		batch.most = size_min(most, samples_most_cells(size));
	is_taken = size <= REGION_SIZE_MAX && allocate_take(&batch);
	is_sampled = is_taken && sampler_is_on() && samples_count(batch.count * batch.size);
	cells_begin_building();
	fallow_cells_unlock();
	*list = is_taken ? batch_build(&batch) : NULL;
	cells_end_building();

	if (is_sampled)
		samples_add((struct span){ *list, batch.size }, caller);
	window_poll(caller, true);
	if (!batch.took_block)
		return;
	purge_poll(caller, true);
	fallow_cells_lock();
	cells.client->notify(CELLS_RESIZED);
	fallow_cells_unlock();
}

void fallow_cells_allocate_many(size_t size, unsigned int kind, void **list, struct caller caller)
{
	allocate_list(size, kind, SIZE_MAX, list, caller);
}

/* A thread that allocates a little of many sizes must not take a slab of each. */
static size_t allocate_list_length(uint8_t *refills, size_t size)
{
	if (likely(*refills == GROWING_LISTS))
		return SIZE_MAX;
	return size_max((FIRST_LIST_BYTES << (*refills)++) / fallow_cells_round(size), 1);
}

void *fallow_cells_allocate(size_t size, unsigned int kind, struct caller caller)
{
	struct cells_mutator *self = mutator_current();
	void *alone, **list = &alone;

	if (!self || size > CELL_CLASSED_MAX || kind >= CELL_KINDS_MAX) {
		allocate_list(size, kind, 1, list, caller);
		return alone;
	}
	list = &self->cache.lists[kind][cell_class_of(size)];
	if (!*list)
		allocate_list(size, kind,
			      allocate_list_length(&self->refills[kind][cell_class_of(size)], size),
			      list, caller);
	return *list ? cells_pop(list) : NULL;
}

static void allocate_free_to_cache(struct cells_mutator *self, const struct cell *cell)
{
	const size_t class = cell_class_of(cell->span.size);
	void **list = &self->cache.lists[cell->page.kind][class];
	uint32_t *freed = &self->freed[cell->page.kind][class];

	if (unlikely(*list == cell->span.start))
		message_abort("double free of the collected object at %p", *list);
	if (cells.kinds[cell->page.kind].is_cleared)
		memset(cell->span.start, 0, cell->span.size);
	*(void **)cell->span.start = *list;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*list = cell->span.start;
	if (mutators_are_several())
		relaxed_add(&cells.recycled, cell->span.size);
	else
		relaxed_store(&cells.recycled, relaxed_load(&cells.recycled) + cell->span.size);
	*freed += (uint32_t)cell->span.size;
	if (likely(*freed < FREED_MAX))
		return;
	*freed = 0;
	fallow_cells_lock();
	batch_take_list(list);
	fallow_cells_unlock();
}

struct cell_freed fallow_cells_free(void *address)
{
	struct cells_mutator *self = mutator_current();
	struct cell cell;

	if (unlikely(cell_examine(address, &cell) < CELL_WHITE))
		message_abort("free of %p, which is no collected object or is free already",
			      address);
	if (unlikely(relaxed_load(&samples_exist)))
		samples_remove(cell.span.start);
	if (likely(self && cell.page.reciprocal)) {
		allocate_free_to_cache(self, &cell);
	} else {
		fallow_cells_lock();
		batch_take_back(&cell);
		fallow_cells_count(0, cell.span.size);
		fallow_cells_unlock();
		purge_poll(CALLER, false);
	}
	return (struct cell_freed){ cell.span.size, cell.page.kind };
}
