/* SPDX-License-Identifier: MIT */
/* Decides how much freed memory stays for reuse. */
#include "region/retain.h"

#include <sys/resource.h>

#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "region/pool.h"

/* The allowance grows from this by what was dropped and then asked for again. */
#define ALLOWANCE_MIN (32 * MIB)

/* An extent larger than this is seldom wanted again soon, and is often mostly untouched. */
#define EXTENT_MAX GIB

/* Limits may be set at any time. They are read again when dirty memory has grown by this much. */
#define LOOK_EVERY (16 * MIB)

struct region_tuning retain_tuning;

static struct {
	size_t allowance;
	size_t kept; /* dirty bytes that count against it */
	size_t dropped;
	size_t dirty_seen; /* at the last look */
	bool is_limited;
} retain = { .allowance = ALLOWANCE_MIN };

static size_t retain_floor(void)
{
	return size_max(retain_tuning.trim_threshold, retain_tuning.top_pad);
}

bool retain_covers(size_t free_bytes)
{
	return retain_floor() && free_bytes <= retain_floor();
}

size_t retain_spare(void)
{
	return size_excess(extent_bytes(EXTENT_DIRTY), retain_floor());
}

bool retain_has_limit(int resource)
{
	struct rlimit limit;

	return !sys_call(SYS_prlimit64, 0, resource, NULL, &limit) &&
	       limit.rlim_cur != RLIM_INFINITY;
}

static bool retain_overcommit_is_strict(void)
{
	char mode[4];

	return !sys_read_text("/proc/sys/vm/overcommit_memory", mode, sizeof(mode)) &&
	       mode[0] == '2';
}

bool retain_read_limits(void)
{
	if (!seccomp_has_tightened())
		retain.is_limited = retain_has_limit(RLIMIT_AS) || retain_has_limit(RLIMIT_DATA) ||
				    retain_overcommit_is_strict();
	return retain.is_limited;
}

static void retain_look_at_limits(size_t freed)
{
	const size_t dirty = extent_bytes(EXTENT_DIRTY);

	if (freed < ALLOWANCE_MIN && dirty < retain.dirty_seen + LOOK_EVERY)
		return;
	retain.dirty_seen = dirty;
	retain_read_limits();
}

bool retain_charge_is_limited(void)
{
	return retain.is_limited;
}

size_t retain_excess(void)
{
	/* A heap whose blocks come and go has gaps in proportion to its size. */
	const size_t allowance = size_min(retain.allowance + pool.used, RETAIN_ALLOWANCE_MAX);

	retain.kept = size_min(retain.kept, extent_bytes(EXTENT_DIRTY));
	return size_excess(retain.kept, retain.is_limited ? 0 : allowance);
}

size_t retain_note_witnessed(size_t size)
{
	retain.kept = size_min(retain.kept, size_excess(extent_bytes(EXTENT_DIRTY), size)) + size;
	retain_look_at_limits(size);
	/* What the heap's size adds is for its gaps, and is no reason to keep a block of this size. */
	if (retain.is_limited || size > retain.allowance)
		return SIZE_MAX;
	return retain_excess() ? size_max(retain_excess(), size) : 0;
}

size_t retain_note_plain(size_t size, size_t extent_size)
{
	if (extent_size < region_large_size() || !retain_spare())
		return 0;
	retain_look_at_limits(size);
	/* The C library keeps twice its largest recent block before it trims its heap. */
	if (extent_size > (retain.is_limited ? size_max(2 * size, LOOK_EVERY) : EXTENT_MAX))
		return retain_spare();
	return 0;
}

void retain_note_dropped(size_t size)
{
	retain.kept = size_excess(retain.kept, size);
	retain.dropped = size_min(retain.dropped + size, RETAIN_ALLOWANCE_MAX);
	retain.dirty_seen = size_min(retain.dirty_seen, extent_bytes(EXTENT_DIRTY));
}

void retain_note_taken(size_t size, size_t reused)
{
	const size_t earned = size_min(retain.dropped, size - reused);

	retain.kept = size_excess(retain.kept, reused);
	/* No allowance would have saved a block that is larger than the largest. */
	if (size > RETAIN_ALLOWANCE_MAX)
		return;
	retain.dropped -= earned;
	retain.allowance = size_min(retain.allowance + earned, RETAIN_ALLOWANCE_MAX);
}
