// SPDX-License-Identifier: MIT
/* The operators find a C++ runtime that a C program loaded late and out of sight. */
#include <dlfcn.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "selftests/malloc/either.h"

FIXTURE(plugin){};
FIXTURE_EITHER_MALLOC(plugin);

static void *plugin_function(const char *name)
{
	void *library = dlopen(harness_helper_path("libplugin.so"), RTLD_NOW | RTLD_LOCAL);

	if (!library)
		FAIL("%s", dlerror());
	/* UBSan's runtime is linked with the C++ one. */
	if (!process_has_ubsan())
		ASSERT_NULL(dlsym(RTLD_DEFAULT, "_ZSt15get_new_handlerv"));
	return dlsym(library, name);
}

TEST_F(plugin, objects_come_from_the_hosts_malloc)
{
	void *(*create)(size_t) = plugin_function("plugin_create");
	void (*destroy)(void *) = plugin_function("plugin_destroy");
	uint64_t before = fallow_live_bytes();
	void *vector = create(MIB);

	EXPECT_EQ(variant->on_fallow, fallow_live_bytes() >= before + MIB);
	destroy(vector);
	EXPECT_EQ(before, fallow_live_bytes());
}

TEST_F(plugin, failure_calls_the_handler_and_throws_bad_alloc)
{
	int (*fail)(int) = plugin_function("plugin_fail");

	EXPECT_EQ(0, fail(0));
	EXPECT_EQ(3, fail(3));
}

TEST_F(plugin, nothrow_new_catches_what_the_handler_throws)
{
	void *(*fail)(void) = plugin_function("plugin_fail_without_throwing");

	EXPECT_NULL(fail());
}

TEST_HARNESS_MAIN
