/* SPDX-License-Identifier: MIT */
/* libgc's environment variables, read as Fallow reads its own. */
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/libc.h"
#include "base/parse.h"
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
		GC_parallel = (int)size_min(libgc.markers, MARKERS_MAX) - 1;
	else if (!LIBC(sched_getaffinity)(0, sizeof(cpus), &cpus))
		GC_parallel = (int)size_min((size_t)CPU_COUNT(&cpus), MARKERS_DEFAULT_MAX) - 1;
}

void libgc_read_environment(void)
{
	uint64_t number;

	environment_read_markers();
	if (environment_count("GC_FREE_SPACE_DIVISOR", INT_MAX, &number))
		GC_free_space_divisor = number;
	if (environment_count("GC_FULL_FREQUENCY", INT_MAX, &number))
		GC_full_freq = (int)number;
	GC_set_max_heap_size(environment_size("GC_MAXIMUM_HEAP_SIZE", &number) ? number :
										 libgc.limit);
	if (environment_size("GC_INITIAL_HEAP_SIZE", &number) && !GC_expand_hp(number))
		environment_refuse("GC_INITIAL_HEAP_SIZE", "within the heap's limit");

	/* As in libgc, these count by being set at all. */
	if (LIBC(secure_getenv)("GC_FIND_LEAK"))
		libgc_refuse("GC_FIND_LEAK");
	GC_dont_gc += LIBC(secure_getenv)("GC_DONT_GC") != NULL;
	GC_all_interior_pointers |= LIBC(secure_getenv)("GC_ALL_INTERIOR_POINTERS") != NULL;
	libgc.has_no_young = LIBC(secure_getenv)("GC_DISABLE_INCREMENTAL") != NULL;
	libgc.logs_collections = LIBC(secure_getenv)("GC_PRINT_STATS") != NULL;
}
