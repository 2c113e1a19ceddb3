/* SPDX-License-Identifier: MIT */
/*
 * The kernel writes to a private page through /proc whatever its protection, as it does for a debugger. The file is not
 * kept open, since a raw fork's child could write to its parent through it.
 *
 * Where that is refused, a finished copy of the pages is moved over them, in one step. Such a mapping never merges with
 * its neighbours, so the pages are replaced a whole window at a time.
 */
#include "code/insert.h"

#include <fcntl.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "code/machine.h"
#include "code/pages.h"
#include "code/toggle.h"

#define WINDOW (64 * KIB)

static int insert_by_replacing(struct fallow_code_space *space, struct span target,
			       const char *bytes)
{
	const struct span window =
		span_common(span_around(target, WINDOW),
			    span_between(space->area.span.start, space->area.open_end));
	struct span copy = { .size = window.size };
	int result = sys_map(&copy, SYS_PLACE_ANYWHERE);

	if (result)
		return result;
	/* A policy that has arrived since may forbid this way, and still allow the copier's. */
	result = sys_protect(copy, PROT_READ | PROT_EXEC) ?:
							    sys_protect(copy, PROT_READ | PROT_WRITE);
	if (result) {
		dispose(copy);
		return result;
	}
	toggle_drop_copier(space);
	area_advise(copy);
	/* A page that another scope has yet to supply may still be registered, and so not be readable. */
	for_each_page(page, window) {
		if (pages_is_present(space, page) &&
		    sys_is_readable((const unsigned int *)(void *)page))
			memcpy(copy.start + (page - window.start), page, geometry_page());
	}
	memcpy(copy.start + (target.start - window.start), bytes, target.size);
	machine_flush(copy);
	result = sys_protect(copy, PROT_READ | PROT_EXEC) ?: sys_move(copy, window.start);
	if (result)
		dispose(copy);
	space->stats.toggles += !result;
	return result;
}

int insert_code(struct inserter *inserter, struct fallow_code_space *space, struct span target,
		const char *bytes)
{
	space_assert_locked(space);
	if (!inserter->has_tried)
		inserter->memory = seccomp_is_expected() ?
					   -EPERM :
				   inject_failure(INJECT_PROC_MEM) ?:
					   io_open("/proc/thread-self/mem", O_WRONLY);
	inserter->has_tried = true;
	if (inserter->memory >= 0 && sys_call(SYS_pwrite64, inserter->memory, bytes, target.size,
					      target.start) == (long)target.size)
		return 0;
	return insert_by_replacing(space, target, bytes);
}

void insert_finish(const struct inserter *inserter)
{
	if (inserter->has_tried)
		io_close(inserter->memory);
}
