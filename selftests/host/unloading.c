// SPDX-License-Identifier: MIT
/* A plug-in that contains libfallow.a is loaded, used and unloaded, over and over. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define ROUNDS 40

FIXTURE(plugin){};
FIXTURE_MODES(plugin);

static void *load(void *unused HARNESS_UNUSED)
{
	void *plugin = dlopen(harness_helper_path("libcarrier.so"), RTLD_NOW);

	if (!plugin)
		FAIL("%s", dlerror());
	return plugin;
}

static char *use(void *plugin, bool keeps_one)
{
	return ((char *(*)(int))dlsym(plugin, "carrier_work"))(keeps_one);
}

static void *unload(void *plugin)
{
	ASSERT_EQ(0, dlclose(plugin));
	EXPECT_EQ(NULL, dlopen(harness_helper_path("libcarrier.so"), RTLD_NOW | RTLD_NOLOAD));
	EXPECT_EQ(0, process_helpers(NULL));
	return NULL;
}

static void *load_use_and_unload(void *unused)
{
	void *plugin = load(unused);

	use(plugin, false);
	return unload(plugin);
}

static void do_nothing(void)
{
}

TEST_F(plugin, leaves_no_thread_handler_or_memory)
{
	size_t resident, mappings;

	process_join_thread(process_start_thread(load_use_and_unload, NULL));
	resident = process_resident();
	mappings = process_mappings();
	for (int round = 0; round < ROUNDS; round++)
		process_join_thread(process_start_thread(load_use_and_unload, NULL));
	EXPECT_EQ(0, spawn_fork(do_nothing));
	EXPECT_LE(process_resident(), resident + 4 * MIB);
	EXPECT_LE(process_mappings(), mappings + 16);
}

TEST_F(plugin, blocks_that_it_has_handed_out_outlive_it)
{
	char *kept[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		void *plugin = load(NULL);

		kept[round] = use(plugin, true);
		unload(plugin);
	}
	for (int round = 0; round < ROUNDS; round++)
		EXPECT_STREQ("kept", kept[round]);
}

/* The thread that loaded it has Fallow's mutex on its list of robust ones. */
TEST_F(plugin, may_be_unloaded_by_another_thread)
{
	void *plugin = load(NULL);
	pthread_mutexattr_t attributes;
	pthread_mutex_t mutex;

	use(plugin, false);
	process_join_thread(process_start_thread(unload, plugin));
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	ASSERT_EQ(0, pthread_mutex_init(&mutex, &attributes));
	EXPECT_EQ(0, pthread_mutex_lock(&mutex));
	EXPECT_EQ(0, pthread_mutex_unlock(&mutex));
}

TEST_HARNESS_MAIN
