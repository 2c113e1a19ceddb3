/* SPDX-License-Identifier: MIT */
/* Side tables go back to the kernel with the memory that they describe, and no others do. */
#include "gc/metadata.h"
#include "region/purge.h"
#include "selftests/heap/support/world.h"

#define SAMPLES 48

FIXTURE(tables)
{
	void *objects[SAMPLES];
};

/* Keeps a chain of old objects, and notes one in each MiB. */
FIXTURE_SETUP(tables)
{
	WORLD_OPEN(0);
	for (size_t i = 0; i < SAMPLES; i++) {
		for (size_t done = 0; done < MIB; done += 8 * KIB) {
			struct vector *vector = world_new(world.vector, KIB - 2, FALLOW_SPACE_OLD);

			vector->slots[0] = world.roots[0];
			world_keep(0, vector);
		}
		self->objects[i] = (void *)world.roots[0];
	}
	world_collect(FALLOW_COLLECT_OLD);
}

static size_t resident_bitmaps(void *const *objects)
{
	const size_t page = process_page_size();
	size_t count = 0;

	for (size_t i = 0; i < SAMPLES; i++) {
		char *marks = address_down((char *)gc_bitmap_of(GC_ALLOCATED, objects[i]), page);

		count += process_resident_if_mapped(marks, page) != 0;
	}
	return count;
}

TEST_F(tables, bitmaps_of_freed_blocks_are_given_back)
{
	ASSERT_EQ(SAMPLES, resident_bitmaps(self->objects));
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_LE(resident_bitmaps(self->objects), SAMPLES / 4);
}

TEST_F(tables, bitmaps_of_live_blocks_stay)
{
	world_litter(64 * MIB);
	world_collect(FALLOW_COLLECT_YOUNG);
	purge_trim();
	for (size_t i = 0; i < SAMPLES; i++)
		EXPECT_NE(0, *gc_bitmap_of(GC_ALLOCATED, self->objects[i]));
}

TEST_HARNESS_MAIN
