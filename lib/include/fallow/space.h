/* SPDX-License-Identifier: MIT */
/* The kinds of memory that Fallow manages. */
#ifndef FALLOW_SPACE_H
#define FALLOW_SPACE_H

#include <fallow/api.h>

/**
 * enum fallow_space - A kind of memory, with its own placement policy and counters.
 * @FALLOW_SPACE_YOUNG: New managed objects.
 * @FALLOW_SPACE_OLD: Managed objects that have survived, or were expected to.
 * @FALLOW_SPACE_NON_MOVABLE: Managed objects that keep their address.
 * @FALLOW_SPACE_HUGE: Managed objects too large to share a region.
 * @FALLOW_SPACE_READ_ONLY: Immortal objects, which can be sealed against writes.
 * @FALLOW_SPACE_SNAPSHOT: Objects restored from a file.
 * @FALLOW_SPACE_SHARED: Everything in the shared heap. Its nursery is placed as the young space is.
 * @FALLOW_SPACE_CODE: Machine code.
 * @FALLOW_SPACE_MALLOC: Blocks from malloc.
 */
enum fallow_space {
	FALLOW_SPACE_YOUNG,
	FALLOW_SPACE_OLD,
	FALLOW_SPACE_NON_MOVABLE,
	FALLOW_SPACE_HUGE,
	FALLOW_SPACE_READ_ONLY,
	FALLOW_SPACE_SNAPSHOT,
	FALLOW_SPACE_SHARED,
	FALLOW_SPACE_CODE,
	FALLOW_SPACE_MALLOC,
};

/**
 * fallow_space_name() - Spell a space as settings and reports do.
 * @space: The space.
 *
 * Return: a static string such as "non-movable"; NULL past the last space.
 */
FALLOW_API const char *fallow_space_name(enum fallow_space space);

#endif
