/* SPDX-License-Identifier: MIT */
/* mallopt(), and the variables from which the GNU C library takes the same parameters. */
#include "malloc/preload/options.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader/libc.h"
#include "malloc/preload/export.h"
#include "malloc/tune.h"

#define FAST_MAX_LIMIT (20 * sizeof(size_t))

/* The variables for arenas are left out: they curb a waste that Fallow's arenas do not have. */
static const struct {
	int parameter;
	char variable[24];
	char tunable[32];
} options[] = {
	{ M_TRIM_THRESHOLD, "MALLOC_TRIM_THRESHOLD_", "glibc.malloc.trim_threshold=" },
	{ M_TOP_PAD, "MALLOC_TOP_PAD_", "glibc.malloc.top_pad=" },
	{ M_MMAP_THRESHOLD, "MALLOC_MMAP_THRESHOLD_", "glibc.malloc.mmap_threshold=" },
	{ M_MMAP_MAX, "MALLOC_MMAP_MAX_", "glibc.malloc.mmap_max=" },
	{ M_PERTURB, "MALLOC_PERTURB_", "glibc.malloc.perturb=" },
};

_Atomic size_t options_fast_max = SIZE_MAX;

/* The value of the last entry of @list that starts with @key, or else @fallback. */
static const char *options_find_tunable(const char *list, const char *key, const char *fallback)
{
	for (; list; list = strchr(list, ':')) {
		list += *list == ':';
		if (!strncmp(list, key, strlen(key)))
			fallback = list + strlen(key);
	}
	return fallback;
}

static void options_apply_text(int parameter, const char *text)
{
	const int saved_errno = errno;
	char *end;
	const unsigned long value = LIBC(strtoul)(text, &end, 0);

	errno = saved_errno;
	if (end != text)
		fallow_tune(parameter, (long)value);
}

/* Another library's constructor may call mallopt() before this one runs, and has the last word. */
__attribute__((constructor)) static void options_read_environment(void)
{
	static atomic_flag done = ATOMIC_FLAG_INIT;
	const char *tunables;

	if (atomic_flag_test_and_set(&done))
		return;
	tunables = LIBC(secure_getenv)("GLIBC_TUNABLES");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *text = options_find_tunable(tunables, options[i].tunable,
							LIBC(secure_getenv)(options[i].variable));

		if (text)
			options_apply_text(options[i].parameter, text);
	}
}

/*
 * Like glibc, this accepts parameters that have no effect: unknown ones, and M_CHECK_ACTION, since
 * both allocators abort on every misuse that they detect.
 */
EXPORT int mallopt(int parameter, int value)
{
	options_read_environment();
	if (parameter == M_MXFAST) {
		/* Thread caches correspond to glibc's tcache, which M_MXFAST leaves alone too. */
		if ((size_t)value > FAST_MAX_LIMIT)
			return 0;
		options_fast_max = (size_t)value;
	}
	fallow_tune(parameter, value);
	return 1;
}

EXPORT_ALIAS("__libc_mallopt", mallopt);
