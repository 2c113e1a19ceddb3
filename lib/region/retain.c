/* SPDX-License-Identifier: MIT */
/* Keeps the quota for freed pages, and reads the limits that they count against. */
#include "region/retain.h"

#include <sys/resource.h>

#include "base/files/io.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "region/extent.h"

/* The quota starts here, and grows by what was unmapped and then asked for again. */
#define QUOTA_MIN (32 * MIB)

/* An extent larger than this is seldom wanted again soon, and is often mostly untouched. */
#define EXTENT_MAX GIB

/* Limits may be set at any time. They are read again when dirty memory has grown by this much. */
#define REREAD_EVERY (16 * MIB)

struct retain_tuning retain_tuning;

static struct {
	size_t quota;
	size_t kept;	   /* dirty bytes that count against the quota */
	size_t dropped;	   /* unmapped for the quota, and not yet asked for again */
	size_t dirty_seen; /* when the limits were last read */
	bool is_limited;
} retain = { .quota = QUOTA_MIN };

static size_t retain_floor(void)
{
	lock_assert_held(&pool.lock);
	return size_max(retain_tuning.trim_threshold, retain_tuning.top_pad);
}

bool retain_covers(size_t free_bytes)
{
	return retain_floor() && free_bytes <= retain_floor();
}

bool retain_covers_pool_and(size_t more)
{
	bool covers;

	lock_acquire(&pool.lock);
	covers = retain_covers(extent_bytes(EXTENT_DIRTY) + more);
	lock_release(&pool.lock);
	return covers;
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

	return !io_read_text("/proc/sys/vm/overcommit_memory", mode, sizeof(mode)) &&
	       mode[0] == '2';
}

bool retain_read_limits(void)
{
	lock_assert_held(&pool.lock);
	if (!seccomp_has_tightened())
		retain.is_limited = retain_has_limit(RLIMIT_AS) || retain_has_limit(RLIMIT_DATA) ||
				    retain_overcommit_is_strict();
	return retain.is_limited;
}

static void retain_refresh_limits(size_t freed)
{
	const size_t dirty = extent_bytes(EXTENT_DIRTY);

	if (freed < QUOTA_MIN && dirty < retain.dirty_seen + REREAD_EVERY)
		return;
	retain.dirty_seen = dirty;
	retain_read_limits();
}

bool retain_charge_is_limited(void)
{
	lock_assert_held(&pool.lock);
	return retain.is_limited;
}

size_t retain_excess(void)
{
	/* A heap whose blocks come and go has gaps in proportion to its size. */
	const size_t quota = size_min(retain.quota + pool.used, RETAIN_QUOTA_MAX);

	retain.kept = size_min(retain.kept, extent_bytes(EXTENT_DIRTY));
	return size_excess(retain.kept, retain.is_limited ? 0 : quota);
}

size_t retain_note_freed_with_trailer(size_t size)
{
	retain.kept = size_min(retain.kept, size_excess(extent_bytes(EXTENT_DIRTY), size)) + size;
	retain_refresh_limits(size);
	/* The heap's size adds to the quota for its gaps' sake, and not for a block this large. */
	if (retain.is_limited || size > retain.quota)
		return SIZE_MAX;
	return retain_excess() ? size_max(retain_excess(), size) : 0;
}

size_t retain_note_freed(size_t size, size_t extent_size)
{
	ASSERT(size <= extent_size);
	if (extent_size < region_large_size() || !retain_spare())
		return 0;
	retain_refresh_limits(size);
	/* glibc keeps twice its largest recent block before it trims its heap. */
	if (extent_size > (retain.is_limited ? size_max(2 * size, REREAD_EVERY) : EXTENT_MAX))
		return retain_spare();
	return 0;
}

void retain_note_dropped(size_t size)
{
	retain.kept = size_excess(retain.kept, size);
	retain.dropped = size_min(retain.dropped + size, RETAIN_QUOTA_MAX);
	retain.dirty_seen = size_min(retain.dirty_seen, extent_bytes(EXTENT_DIRTY));
}

void retain_note_taken(size_t size, size_t reused)
{
	const size_t earned = size_min(retain.dropped, size - reused);

	lock_assert_held(&pool.lock);
	retain.kept = size_excess(retain.kept, reused);
	/* No quota could have kept a block that is larger than the largest quota. */
	if (size > RETAIN_QUOTA_MAX)
		return;
	retain.dropped -= earned;
	retain.quota = size_min(retain.quota + earned, RETAIN_QUOTA_MAX);
}
