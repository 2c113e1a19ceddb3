/* SPDX-License-Identifier: MIT */
/* The FALLOW_ environment variables. */
#include "base/settings.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/text/parse.h"

#define PREFIX "fallow_"
#define ON_WORDS "on|yes|true|1"
#define QUOTED_MAX 80
#define IGNORED_MAX 32

/* Below this no program starts, so the likelier meaning is a forgotten unit. */
#define LIMIT_MIN MIB

struct settings settings = {
	.pager = SETTINGS_PAGER_AUTO,
	.limit = SIZE_MAX,
	.return_after = SETTINGS_RETURN_AFTER_DEFAULT,
	.cold = NEVER,
	.huge_pages = true,
	.profile_interval = 512 * KIB,
};

static const char *const pager_names[] = {
	[SETTINGS_PAGER_AUTO] = "auto",	    [SETTINGS_PAGER_UFFD] = "uffd",
	[SETTINGS_PAGER_FAULTS] = "faults", [SETTINGS_PAGER_THREAD] = "thread",
	[SETTINGS_PAGER_OFF] = "off",
};

const char *fallow_settings_pager(void)
{
	return pager_names[settings.pager];
}

static bool settings_read_pager(const char *value)
{
	if (parse_is_off(value))
		value = "off";
	if (parse_is_one_of(value, "userfaultfd"))
		value = "uffd";
	for (size_t i = 0; i < ARRAY_SIZE(pager_names); i++) {
		if (parse_is_one_of(value, pager_names[i])) {
			settings.pager = (enum settings_pager)i;
			return true;
		}
	}
	return false;
}

static bool settings_read_limit(const char *value)
{
	uint64_t bytes = SIZE_MAX;

	if (!parse_is_off(value) && !parse_is_one_of(value, "unlimited") &&
	    (!parse_size(value, &bytes) || bytes < LIMIT_MIN))
		return false;
	settings.limit = bytes;
	return true;
}

static bool settings_is_never(const char *value)
{
	return parse_is_off(value) || parse_is_one_of(value, "never");
}

/* Here 0 is a time like any other. */
static bool settings_read_return_after(const char *value)
{
	if (parse_duration(value, &settings.return_after))
		return true;
	if (!settings_is_never(value))
		return false;
	settings.return_after = NEVER;
	return true;
}

/* No delay at all has to be asked for with a unit, as "0s". */
static bool settings_read_cold(const char *value)
{
	if (!settings_is_never(value) && !parse_is_zero(value))
		return parse_duration(value, &settings.cold);
	settings.cold = NEVER;
	return true;
}

static bool settings_read_path(struct filename *filename, const char *value)
{
	if (!parse_is_off(value))
		return filename_set(filename, value);
	*filename = (struct filename){ 0 };
	return true;
}

static bool settings_read_switch(bool *is_on, const char *value)
{
	if (!parse_is_off(value) && !parse_is_one_of(value, ON_WORDS))
		return false;
	*is_on = !parse_is_off(value);
	return true;
}

static bool settings_read_cold_directory(const char *value)
{
	return settings_read_path(&settings.cold_directory, value);
}

static bool settings_read_huge_pages(const char *value)
{
	if (!settings_is_never(value) && !parse_is_one_of(value, ON_WORDS "|auto"))
		return false;
	settings.huge_pages = !settings_is_never(value) && geometry_huge_pages_fit();
	return true;
}

static bool settings_read_tracking(const char *value)
{
	if (parse_is_one_of(value, ON_WORDS))
		settings.tracking = SETTINGS_ON;
	else if (parse_is_off(value))
		settings.tracking = SETTINGS_OFF;
	else if (parse_is_one_of(value, "auto"))
		settings.tracking = SETTINGS_AUTO;
	else
		return false;
	return true;
}

static bool settings_read_perf(const char *value)
{
	if (parse_is_one_of(value, "map"))
		settings.perf = SETTINGS_PERF_MAP;
	else if (parse_is_one_of(value, "jitdump"))
		settings.perf = SETTINGS_PERF_JITDUMP;
	else if (parse_is_off(value))
		settings.perf = SETTINGS_PERF_OFF;
	else
		return false;
	return true;
}

static bool settings_read_verify(const char *value)
{
	return settings_read_switch(&settings.verify, value);
}

static bool settings_read_stress(const char *value)
{
	uint64_t count = parse_is_one_of(value, ON_WORDS);

	if (!count && !parse_is_off(value) && !parse_count(value, &count))
		return false;
	settings.stress = count;
	return true;
}

static bool settings_read_stats(const char *value)
{
	return settings_read_path(&settings.stats, value);
}

static bool settings_read_heap_dump(const char *value)
{
	return settings_read_path(&settings.heap_dump, value);
}

static bool settings_read_profile(const char *value)
{
	return settings_read_path(&settings.profile, value);
}

static bool settings_read_profile_format(const char *value)
{
	if (!parse_is_one_of(value, "folded"))
		return parse_is_one_of(value, "pprof");
	settings.profile_format = FALLOW_PROFILE_FOLDED;
	return true;
}

static bool settings_read_profile_interval(const char *value)
{
	uint64_t bytes;

	if (!parse_size(value, &bytes) || bytes < SETTINGS_INTERVAL_MIN ||
	    bytes > SETTINGS_INTERVAL_MAX)
		return false;
	settings.profile_interval = bytes;
	return true;
}

static bool settings_read_profile_pid(const char *value)
{
	uint64_t pid = 0;

	if (!parse_is_off(value) && (!parse_count(value, &pid) || pid > INT_MAX))
		return false;
	settings.profile_pid = (pid_t)pid;
	return true;
}

static bool settings_read_profile_required(const char *value)
{
	return settings_read_switch(&settings.profile_required, value);
}

static bool settings_read_numa(const char *value)
{
	static char text[SETTINGS_NUMA_MAX];
	const size_t length = parse_trim(&value);

	if (length >= sizeof(text))
		return false;
	settings.numa = memcpy(text, value, length);
	text[length] = '\0';
	return true;
}

static const struct setting {
	const char *name;
	bool (*read)(const char *value);
	const char *expected;
} known[] = {
	{ "FALLOW_PAGER", settings_read_pager, "auto, uffd, faults, thread or off" },
	{ "FALLOW_LIMIT", settings_read_limit, "a size from 1M up, such as 512M, or none" },
	{ "FALLOW_RETURN_AFTER", settings_read_return_after, "a time such as 2.5s, or never" },
	{ "FALLOW_COLD", settings_read_cold, "a time such as 30s, or off" },
	{ "FALLOW_COLD_DIR", settings_read_cold_directory, "a shorter path" },
	{ "FALLOW_HUGE_PAGES", settings_read_huge_pages, "on or off" },
	{ "FALLOW_NUMA", settings_read_numa, "fewer than 512 characters" },
	{ "FALLOW_TRACKING", settings_read_tracking, "auto, on or off" },
	{ "FALLOW_PERF", settings_read_perf, "map, jitdump or off" },
	{ "FALLOW_VERIFY", settings_read_verify, "on or off" },
	{ "FALLOW_STRESS", settings_read_stress, "a number of allocations, or off" },
	{ "FALLOW_STATS", settings_read_stats, "a shorter path" },
	{ "FALLOW_HEAP_DUMP", settings_read_heap_dump, "a shorter path" },
	{ "FALLOW_PROFILE", settings_read_profile, "a shorter path" },
	{ "FALLOW_PROFILE_FORMAT", settings_read_profile_format, "pprof or folded" },
	{ "FALLOW_PROFILE_INTERVAL", settings_read_profile_interval, "a size from 4K to 1G" },
	{ "FALLOW_PROFILE_PID", settings_read_profile_pid, "a process's id" },
	{ "FALLOW_PROFILE_REQUIRED", settings_read_profile_required, "on or off" },
};

/* Entries of the environment that were ignored, and have not yet been complained of. */
static const char *ignored[IGNORED_MAX];
static size_t ignored_count;

/* Not strncasecmp(), which is a preload's to wrap and follows the locale. */
static bool settings_has_name(const char *entry, const char *name)
{
	for (; *name; entry++, name++) {
		if (*entry != *name &&
		    !(*name >= 'A' && *name <= 'Z' && *entry == *name - 'A' + 'a'))
			return false;
	}
	return !*entry || *entry == '=';
}

static const struct setting *settings_find(const char *entry, const char **value)
{
	size_t length = strcspn(entry, "=");

	*value = entry[length] ? entry + length + 1 : "";
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (settings_has_name(entry, known[i].name))
			return &known[i];
	}
	return NULL;
}

static void settings_read(const char *entry)
{
	const char *value;
	const struct setting *setting = settings_find(entry, &value);

	if (setting && (parse_is_one_of(value, "") || setting->read(value)))
		return;
	if (ignored_count < IGNORED_MAX)
		ignored[ignored_count++] = entry;
}

void settings_complain(void)
{
	for (size_t i = 0; i < ignored_count; i++) {
		const char *value;
		const struct setting *setting = settings_find(ignored[i], &value);

		if (setting)
			message_warn("ignoring %s=%.*s: expected %s", setting->name, QUOTED_MAX,
				     value, setting->expected);
		else
			message_warn("ignoring %.*s: no such setting; see fallow(7)",
				     (int)size_min(strcspn(ignored[i], "="), QUOTED_MAX),
				     ignored[i]);
	}
}

/* This runs before the C library has set environ, so the loader's argument is the only source. */
STARTUP_BASE static void settings_init(int count, char *const *arguments, char *const *environment)
{
	int saved_errno = errno;

	(void)count;
	(void)arguments;
	settings.huge_pages = geometry_huge_pages_fit();
	if (environment && !LIBC(getauxval)(AT_SECURE)) {
		for (; *environment; environment++) {
			if (parse_starts_with(*environment, PREFIX))
				settings_read(*environment);
		}
	}
	errno = saved_errno;
}
