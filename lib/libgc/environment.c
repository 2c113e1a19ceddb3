/* SPDX-License-Identifier: MIT */
/* libgc's environment variables, read as Fallow reads its own. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader/libc.h"
#include "base/text/parse.h"
#include "libgc/libgc.h"

#define MARKERS_DEFAULT_MAX 8
#define MARKERS_MAX 64

static void environment_refuse(const char *name, const char *wanted)
{
	const char *value = LIBC(secure_getenv)(name);

	libgc_complain("ignoring %s=%.*s: it must be %s", name,
		       (int)size_min(strcspn(value, "\n"), 64), value, wanted);
}

/* To libgc a size of 0 is none at all. */
static bool environment_size(const char *name, uint64_t *size)
{
	const char *value = LIBC(secure_getenv)(name);

	*size = 0;
	if (!value || parse_is_off(value) || parse_size(value, size))
		return value != NULL;
	environment_refuse(name, "a size such as 512M");
	return false;
}

static bool environment_count(const char *name, uint64_t most, uint64_t *count)
{
	const char *value = LIBC(secure_getenv)(name);

	if (!value)
		return false;
	if (parse_count(value, count) && *count) {
		*count = size_min(*count, most);
		return true;
	}
	environment_refuse(name, "a whole number above 0");
	return false;
}

static void environment_read_markers(void)
{
	cpu_set_t cpus;
	uint64_t count;

	if (environment_count("GC_MARKERS", MARKERS_MAX, &count) ||
	    environment_count("GC_NPROCS", MARKERS_MAX, &count))
		libgc.markers = (unsigned int)count;
	if (libgc.markers)
		libgc.helpers = (int)size_min(libgc.markers, MARKERS_MAX) - 1;
	else if (!LIBC(sched_getaffinity)(0, sizeof(cpus), &cpus))
		libgc.helpers = (int)size_min((size_t)CPU_COUNT(&cpus), MARKERS_DEFAULT_MAX) - 1;
}

/* As in libgc, most switches count by being set at all. */
static bool environment_has(const char *name)
{
	return LIBC(secure_getenv)(name) != NULL;
}

static bool environment_is_off(const char *name)
{
	return environment_has(name) && parse_is_off(LIBC(secure_getenv)(name));
}

static void environment_open_log(void)
{
	const char *value = LIBC(secure_getenv)("GC_LOG_FILE");
	const size_t length = value ? parse_trim(&value) : 0;
	char *path;
	int file;

	if (!length)
		return;
	path = strndup(value, length);
	file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
	if (file < 0)
		libgc_complain("ignoring GC_LOG_FILE: cannot open %s: %m", path ? path : value);
	free(path);
	if (file < 0)
		return;
	libgc.log = file;
	if (!environment_has("GC_ONLY_LOG_TO_FILE") || environment_is_off("GC_ONLY_LOG_TO_FILE"))
		libgc.out = libgc.errors = file;
}

static void environment_read_switches(void)
{
	GC_find_leak |= environment_has("GC_FIND_LEAK");
	GC_dont_gc += environment_has("GC_DONT_GC");
	GC_all_interior_pointers |= environment_has("GC_ALL_INTERIOR_POINTERS");
	GC_use_entire_heap |= environment_has("GC_USE_ENTIRE_HEAP");
	libgc.has_no_young = environment_has("GC_DISABLE_INCREMENTAL");
	libgc.logs_collections =
		environment_has("GC_PRINT_STATS") || environment_has("GC_PRINT_VERBOSE_STATS");
	libgc.dumps_regularly = environment_has("GC_DUMP_REGULARLY");
	libgc.prints_maps = environment_has("GC_PRINT_ADDRESS_MAP");
	libgc.loops_on_abort = environment_has("GC_LOOP_ON_ABORT");
	libgc.ignores_gcj_types = environment_has("GC_IGNORE_GCJ_INFO");
	libgc.delays_frees = environment_has("GC_FINDLEAK_DELAY_FREE");
	libgc.aborts_on_leak = environment_has("GC_ABORT_ON_LEAK");
	libgc.never_unmaps = environment_is_off("GC_UNMAP_THRESHOLD");
	if (environment_has("GC_FORCE_UNMAP_ON_GCOLLECT"))
		libgc.trims_when_asked = !environment_is_off("GC_FORCE_UNMAP_ON_GCOLLECT");
}

void libgc_read_environment(void)
{
	uint64_t number;

	environment_open_log();
	environment_read_switches();
	environment_read_markers();
	if (environment_count("GC_PAUSE_TIME_TARGET", GC_TIME_UNLIMITED, &number))
		GC_time_limit = number;
	if (environment_count("GC_FREE_SPACE_DIVISOR", INT_MAX, &number))
		GC_free_space_divisor = number;
	if (environment_count("GC_FULL_FREQUENCY", INT_MAX, &number))
		GC_full_freq = (int)number;
	GC_set_max_heap_size(environment_size("GC_MAXIMUM_HEAP_SIZE", &number) ? number :
										 libgc.limit);
	if (environment_size("GC_INITIAL_HEAP_SIZE", &number) && !fallow_cells_widen(number))
		environment_refuse("GC_INITIAL_HEAP_SIZE", "within the heap's limit");
	if (libgc.dumps_regularly)
		GC_dump();
}
