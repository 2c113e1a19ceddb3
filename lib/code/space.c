/* SPDX-License-Identifier: MIT */
/* A code space's limit and figures, and the errors that several files report. */
#include "code/space.h"

#include "base/kernel/sys.h"
#include "base/sized.h"

struct fallow_code_space *_Atomic space_first;

int space_synchronise(void)
{
	/* The caller's own core needs no more than machine_flush(), and the jump to the code. */
	return port_is_single_threaded() ? 0 : sys_synchronise_cores();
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
