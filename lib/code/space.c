/* SPDX-License-Identifier: MIT */
/* Creates and destroys code spaces, and frees their blocks. */
#include "code/space.h"

#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/sized.h"
#include "base/threads/fork.h"
#include "code/machine.h"
#include "code/pages.h"
#include "code/perf.h"
#include "code/scope.h"
#include "code/toggle.h"
#include "numa/policy.h"
#include "uffd/pager.h"

#define RANGE_MIN MIB

static int space_check_options(struct fallow_code_options *options, struct fallow_error *error)
{
	if ((unsigned int)options->mode > FALLOW_CODE_DUAL)
		return error_set(error, -EINVAL, "%d is not a code mode", (int)options->mode);
	if (!options->range)
		options->range = MACHINE_DEFAULT_RANGE;
	if (options->range < RANGE_MIN || options->range > MACHINE_BRANCH_REACH)
		return error_set(
			error, -EINVAL,
			"a code space's range must be from 1 MiB to a branch's reach, %zu MiB, not %zu bytes",
			MACHINE_BRANCH_REACH / MIB, options->range);
	if (options->limit && options->limit < geometry_page())
		return error_set(error, -EINVAL,
				 "a code space's limit must be at least a page, not %zu bytes",
				 options->limit);
	options->range = align_up(options->range, geometry_page());
	return 0;
}

int space_synchronise(void)
{
	/* The caller's own core needs no more than machine_flush(), and the jump to the code. */
	return __libc_single_threaded ? 0 : sys_synchronise_cores();
}

static void space_free(struct fallow_code_space *space)
{
	scopes_destroy(space);
	toggle_forget_copier(space);
	blocks_destroy(&space->blocks);
	/* What a raw fork has left out may be somebody else's by now. */
	if (space->area.span.size)
		area_destroy(&space->area);
	free(space->pages);
	free(space);
}

static int space_init(struct fallow_code_space *space, const struct fallow_code_options *options,
		      struct fallow_error *error)
{
	const int result = area_create(&space->area, options, error);

	list_init(&space->open_scopes);
	list_init(&space->spare_scopes);
	if (result) {
		space->area.span.size = 0;
		return result;
	}
	space->pages = calloc(options->range / geometry_page(), 1);
	if (!space->pages || blocks_init(&space->blocks, space->area.span) ||
	    !blocks_stock(&space->blocks, space))
		return error_set(error, -ENOMEM, "no memory for a code space's tables");
	holes_init(&space->holes, &space->blocks);
	space->stats = (struct fallow_code_stats){
		.size = sizeof(space->stats),
		.mode = space->area.mode,
		.start = space->area.span.start,
		.range_bytes = options->range,
		.limit_bytes = options->limit ? options->limit : SIZE_MAX,
	};
	return 0;
}

struct fallow_code_space *fallow_code_space_create(const struct fallow_code_options *given,
						   struct fallow_error *error)
{
	struct fallow_code_options options = { .size = sizeof(options) };
	struct fallow_code_space *space;
	int result;

	if ((given && sized_copy_in(&options.size, &given->size, "fallow_code_options", error)) ||
	    space_check_options(&options, error))
		return NULL;
	fork_notice();
	fallow_announce();
	fallow_numa_start();
	result = sys_synchronise_cores();
	if (result) {
		area_blame(error, result, "synchronise cores with membarrier");
		return NULL;
	}
	if (registry_lock(error))
		return NULL;
	space = calloc(1, sizeof(*space));
	result = space ? space_init(space, &options, error) :
			 error_set(error, -ENOMEM, "no memory for a code space's tables");
	if (!result) {
		perf_start();
		registry_add(space);
	}
	registry_unlock();
	if (result && space)
		space_free(space);
	return result ? NULL : space;
}

void space_destroy(struct fallow_code_space *space)
{
	registry_remove(space);
	space_free(space);
}

void fallow_code_space_destroy(struct fallow_code_space *space)
{
	if (!space)
		return;
	if (space->keeper)
		message_abort("fallow_code_space_destroy: only its heap may destroy this space");
	space_destroy(space);
}

void space_set_limit(struct fallow_code_space *space, size_t limit)
{
	space_lock(space);
	space->stats.limit_bytes = limit;
	space_unlock(space);
}

int fallow_code_stats_read(struct fallow_code_space *space, struct fallow_code_stats *stats)
{
	struct fallow_code_stats found;

	space_lock(space);
	found = space->stats;
	space_unlock(space);
	return sized_copy_out(stats ? &stats->size : NULL, &found.size);
}

int space_report_full(const struct fallow_code_space *space, size_t size,
		      struct fallow_error *error)
{
	return error_set(error, -ENOMEM,
			 "no room in the code space for %zu bytes: its range is %zu bytes", size,
			 (size_t)space->stats.range_bytes);
}

int space_report_loss(const struct fallow_code_space *space, struct fallow_error *error)
{
	return error_set(error, -ENOTRECOVERABLE, "this process has lost the code space: %s",
			 space->loss);
}

void space_release(struct block *block)
{
	struct fallow_code_space *space = block->space;
	const struct span freed = block_span(block);

	if (space->loss) {
		relaxed_store(&block->state, BLOCK_SPARE);
		return;
	}
	space->stats.used_bytes -= freed.size;
	space->stats.blocks--;
	/* Most have none, and the call would be a few percent of an install and a free. */
	if (block->public.name)
		free((char *)block->public.name);
	block->public.name = NULL;
	pages_release(space, freed, holes_add(&space->holes, block));
}

void fallow_code_free(struct fallow_code *code)
{
	struct block *block;

	if (!code)
		return;
	block = block_of(code);
	space_lock(block->space);
	switch (relaxed_load(&block->state)) {
	case BLOCK_RESERVED:
		relaxed_store(&block->state, BLOCK_ABANDONED);
		break;
	case BLOCK_FAILED:
	case BLOCK_PUBLISHED:
		space_release(block);
		break;
	case BLOCK_OWNED:
		message_abort("fallow_code_free: the code at %p belongs to an object", code->start);
	default:
		message_abort("fallow_code_free: the block %p has been freed already",
			      (void *)code);
	}
	space_unlock(block->space);
}
