/* SPDX-License-Identifier: MIT */
/* Tells which blocks the C library would have given a mapping of their own. */
#include "malloc/threshold.h"

#include "base/kernel/geometry.h"
#include "base/threads/atomic.h"
#include "malloc/class.h"

#define THRESHOLD_FIRST (128 * KIB)
#define THRESHOLD_RISEN_MAX (32 * MIB)

/* What the C library adds to every block, and to one that it must align. */
#define HEADER_BYTES 8
#define ALIGNING_BYTES 48

/*
 * glibc's threshold stays put when glibc happens to have free room for a block, which cannot be
 * known here. So this threshold rises only after the host has freed this many untainted blocks.
 */
#define FREES_BEFORE_RISING 64

static struct {
	_Atomic size_t size;
	_Atomic unsigned int frees;
	_Atomic bool is_fixed;
	_Atomic bool is_disabled;
} threshold = { .size = THRESHOLD_FIRST };

static size_t threshold_with_header(size_t size)
{
	return align_up(size + HEADER_BYTES, BLOCK_ALIGNMENT);
}

bool threshold_is_reached(size_t size, size_t alignment)
{
	/* @extra keeps a page-aligned block above the threshold that its own free has raised. */
	const size_t extra = alignment >= REGION_GRAIN ? alignment + ALIGNING_BYTES : 0;

	/* Whatever its threshold, the C library serves smaller blocks from the top of its heap. */
	return size + extra > CLASS_SLAB_MAX &&
	       threshold_with_header(size) + extra >= relaxed_load(&threshold.size) &&
	       !relaxed_load(&threshold.is_disabled);
}

void threshold_note_free(size_t size)
{
	const size_t mapped = align_up(threshold_with_header(size) + HEADER_BYTES, geometry_page());
	size_t old = relaxed_load(&threshold.size);

	if (relaxed_load(&threshold.frees) < FREES_BEFORE_RISING) {
		relaxed_add(&threshold.frees, 1);
		return;
	}
	if (mapped > old && mapped < THRESHOLD_RISEN_MAX && !relaxed_load(&threshold.is_fixed))
		atomic_compare_exchange_strong(&threshold.size, &old, mapped);
}

void threshold_fix(void)
{
	relaxed_store(&threshold.is_fixed, true);
}

void threshold_set(size_t size)
{
	threshold_fix();
	relaxed_store(&threshold.size, size);
}

void threshold_enable(bool enabled)
{
	threshold_fix();
	relaxed_store(&threshold.is_disabled, !enabled);
}
