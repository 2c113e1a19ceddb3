// SPDX-License-Identifier: MIT
/* Looks for rings among the mappings and among the descriptors, since an io_uring may have only one of them. */
#include "cold/rings.h"

#include <fcntl.h>
#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"
#include "cold/spill.h"

#define MAPS "/proc/thread-self/maps"
#define IO_URING "[io_uring]"

/* Looking takes at most this share of the keeper's time. */
#define LOOKING_SHARE 16

static _Atomic bool is_marked;
static uint64_t next_look;

void rings_mark(void)
{
	is_marked = true;
}

static int rings_check_descriptor(int directory, const char *name, void *has_seen_any)
{
	char target[32] = "";

	*(bool *)has_seen_any |=
		sys_call(SYS_readlinkat, directory, name, target, sizeof(target) - 1) > 0;
	return strcmp(target, "anon_inode:" IO_URING) ? 0 : -EEXIST;
}

/* These are the main thread's, and do not show once that has exited. The keeper has a table of its own. */
static bool rings_have_no_descriptor(void)
{
	const int directory = sys_open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
	bool has_seen_any = false;
	int result;

	if (directory < 0)
		return false;
	result = proc_visit_entries(directory, rings_check_descriptor, &has_seen_any);
	sys_close(directory);
	return !result && has_seen_any;
}

static bool rings_are_absent(void)
{
	return proc_count_word(MAPS, "[aio]") == 0 &&
	       proc_count_word(MAPS, IO_URING) == spill_ring_mappings() &&
	       rings_have_no_descriptor();
}

bool rings_may_hold(void)
{
	const uint64_t began = clock_now();

	/* The mark goes first, so that one made during the look is kept. */
	if (began >= next_look && atomic_exchange(&is_marked, false) && !rings_are_absent()) {
		is_marked = true;
		next_look = began + (clock_now() - began) * LOOKING_SHARE;
	}
	return is_marked;
}

void rings_reset_in_child(void)
{
	is_marked = false;
}
