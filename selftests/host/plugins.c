// SPDX-License-Identifier: MIT
/* A plug-in that is opened with RTLD_DEEPBIND shares the program's heap, as it does on glibc. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/loader/exports.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif

/* @before and @after are helpers to preload beside Fallow, or NULL. */
static void expect_host_prints(const char *expected, const char *route, const char *before,
			       const char *after)
{
	char plugin[PATH_MAX],
		preloads[3 * PATH_MAX] = "LD_PRELOAD=", *end = strchr(preloads, '\0');
	struct spawn host = { .argument = route, .env = { plugin, preloads } };

	snprintf(plugin, sizeof(plugin), "PLUGIN=%s", harness_helper_path("libdeep.so"));
	end += sprintf(end, "%s ", before ? harness_helper_path(before) : "");
	end += sprintf(end, "%s ", harness_build_path("libfallow-malloc.so"));
	sprintf(end, "%s", after ? harness_helper_path(after) : "");
	host.path = harness_helper_path("plugin_host");
	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_STREQ(expected, host.out);
}

TEST(plugin_trades_blocks_with_the_program_however_it_is_opened)
{
	static const char *const routes[] = { "now", "lazy", "dlmopen", "dlvsym", "handle" };

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		expect_host_prints("traded", routes[i], NULL, NULL);
}

TEST(program_that_never_uses_the_loader_leaves_the_c_library_unwritten)
{
	expect_host_prints("", "none", NULL, NULL);
}

TEST(any_constructor_may_open_one_along_its_own_runpath)
{
	expect_host_prints("opened;traded", "now", "libopener.so", NULL);
	expect_host_prints("opened;traded", "now", NULL, "libopener.so");
}

TEST(tracer_before_or_after_fallow_keeps_its_place)
{
	expect_host_prints("traced;traded", "now", "libtracer.so", NULL);
	expect_host_prints("traced;traded", "now", NULL, "libtracer.so");
}

TEST(process_need_not_be_able_to_make_memory_executable)
{
	if (prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0))
		SKIP("PR_SET_MDWE needs Linux 6.3");
	expect_host_prints("traded", "noexec", NULL, NULL);
}

static void expect_cxx_host_succeeds(const char *name)
{
	char plugin[PATH_MAX];
	struct spawn host = { .argument = plugin };

	snprintf(plugin, sizeof(plugin), "%s", harness_helper_path("libdeep_cxx.so"));
	host.path = harness_helper_path(name);
	EXPECT_EQ(0, spawn_run(&host));
}

TEST(cxx_plugin_deletes_the_programs_arrays)
{
	expect_cxx_host_succeeds("cxx_host");
}

TEST(programs_own_malloc_serves_all_that_it_does_on_glibc)
{
	expect_cxx_host_succeeds("own_malloc_host");
}

static const void *dynamic_entry(const struct link_map *object, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = object->l_ld;

	while (entry->d_tag != tag)
		entry++;
	return (const void *)entry->d_un.d_ptr;
}

TEST(every_version_of_every_name_that_the_preload_takes_over_leads_to_it)
{
	const struct link_map *preload = exports_object_at(dlsym(RTLD_DEFAULT, "malloc"));
	const struct link_map *libc = exports_libc();
	const char *names = dynamic_entry(preload, DT_STRTAB);
	const size_t size = (size_t)dynamic_entry(preload, DT_STRSZ);
	size_t count = 0;

	/* One name may be the end of another. */
	for (const char *name = names; name < names + size; name++) {
		const void *own = exports_address(preload, name);
		const ElfW(Sym) *symbol = NULL;

		if (!own || strncmp(name, "dl", 2) == 0)
			continue;
		for (; (symbol = exports_find_version(libc, name, symbol)); count++) {
			if (libc->l_addr + symbol->st_value != (uintptr_t)own)
				FAIL("%s does not lead to the preload", name);
		}
	}
	EXPECT_LE(30, count);
}

TEST(c_librarys_own_function_can_still_be_found)
{
	void *libc = dlopen(LIBC_SO, RTLD_NOW);
	Dl_info place;

	EXPECT_EQ((void *)free, dlsym(libc, "free"));
	EXPECT_EQ(exports_libc(), exports_object_at(exports_address(exports_libc(), "free")));
	ASSERT_NE(0, dladdr(dlsym(libc, "getenv"), &place));
	EXPECT_STREQ("getenv", place.dli_sname);
}

TEST(preload_that_comes_after_the_c_library_takes_nothing_over)
{
	char preloads[2 * PATH_MAX], plugin[PATH_MAX];
	struct spawn host = { .argument = "now", .env = { plugin, preloads } };

	snprintf(plugin, sizeof(plugin), "PLUGIN=%s", harness_helper_path("libdeep.so"));
	snprintf(preloads, sizeof(preloads), "LD_PRELOAD=" LIBC_SO " %s",
		 harness_build_path("libfallow-malloc.so"));
	host.path = harness_helper_path("plugin_host");
	EXPECT_EQ(0, spawn_run(&host));
}

TEST_HARNESS_MAIN
