/* SPDX-License-Identifier: MIT */
/* Every inline function has a twin in the library, which does the same. */
#define FALLOW_NO_INLINE

#include <dlfcn.h>

#include "selftests/heap/support/world.h"

TEST(each_is_exported)
{
	static const char *const names[] = {
		"fallow_class_of",    "fallow_object_bits",    "fallow_heap_create",
		"fallow_allocate",    "fallow_allocate_array", "fallow_barrier",
		"fallow_store",	      "fallow_safepoint",      "fallow_decode",
		"fallow_ref_kind_of", "fallow_handle",	       "fallow_scope_open",
		"fallow_scope_close",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!EXPECT_NE(NULL, dlsym(RTLD_DEFAULT, names[i])))
			TH_LOG("%s is missing", names[i]);
	}
}

TEST_WITH(they_allocate_store_and_poll, .env = { "FALLOW_VERIFY=on" })
{
	struct fallow_scope scope;
	struct fallow_ref handle;
	struct vector *vector;

	WORLD_OPEN(0);
	scope = fallow_scope_open(world.thread);
	vector = fallow_allocate_array(world.thread, world.vector, 10);
	handle = fallow_handle(world.thread, (fallow_value)vector);
	EXPECT_EQ(FALLOW_REF_HANDLE, fallow_ref_kind_of(handle));
	for (unsigned char i = 0; i < 10; i++) {
		struct node *node = fallow_allocate(world.thread, world.node);

		*fallow_object_bits(node) = i;
		vector = (struct vector *)fallow_decode(world.thread, handle);
		fallow_store(world.thread, vector, &vector->slots[i], (fallow_value)node);
		fallow_request_collection(world.heap, FALLOW_COLLECT_YOUNG);
		fallow_safepoint(world.thread);
	}
	EXPECT_EQ(10, world_collections());
	vector = (struct vector *)fallow_decode(world.thread, handle);
	for (size_t i = 0; i < 10; i++) {
		EXPECT_EQ(world.node, fallow_class_of((void *)vector->slots[i]));
		EXPECT_EQ(i, *fallow_object_bits((void *)vector->slots[i]));
	}
	fallow_scope_close(world.thread, scope);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_stats().used_bytes);
}

TEST_HARNESS_MAIN
