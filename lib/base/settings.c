/* SPDX-License-Identifier: MIT */
/* Parses the FALLOW_ environment variables. To add one, give it a row in known[]. */
#include "base/settings.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/checkers.h"
#include "base/kernel/geometry.h"
#include "base/kernel/own.h"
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
	.profile_interval = SETTINGS_INTERVAL_DEFAULT,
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

/* A bare 0 means off. No delay at all is written with a unit, as "0s". */
static bool settings_read_cold(const char *value)
{
	if (!settings_is_never(value) && !parse_is_zero(value))
		return parse_duration(value, &settings.cold);
	settings.cold = NEVER;
	return true;
}

static bool settings_read_cold_scope(const char *value)
{
	settings.cold_scope =
		parse_is_one_of(value, "malloc") ? SETTINGS_COLD_MALLOC : SETTINGS_COLD_ALL;
	return parse_is_one_of(value, "malloc|all");
}

static bool settings_read_pause(const char *value)
{
	uint64_t goal = NEVER;

	if (!settings_is_never(value) && !parse_is_zero(value) &&
	    (!parse_duration(value, &goal) || goal < SETTINGS_PAUSE_MIN))
		return false;
	settings.pause = goal;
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

static bool settings_read_stress(const char *value)
{
	uint64_t count = parse_is_one_of(value, ON_WORDS);

	if (!count && !parse_is_off(value) && !parse_count(value, &count))
		return false;
	settings.stress = count;
	return true;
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

/* Each has one of @read, @path, @is_on and @number. */
static const struct setting {
	const char *name;
	const char *expected;
	bool (*read)(const char *value);
	struct filename *path;
	bool *is_on;
	uint64_t *number; /* which "off" leaves at 0 */
} known[] = {
	{ "FALLOW_PAGER", "auto, uffd, faults, thread or off", .read = settings_read_pager },
	{ "FALLOW_LIMIT", "a size from 1M up, such as 512M, or none", .read = settings_read_limit },
	{ "FALLOW_RETURN_AFTER", "a time such as 2.5s, or never",
	  .read = settings_read_return_after },
	{ "FALLOW_COLD", "a time such as 30s, or off", .read = settings_read_cold },
	{ "FALLOW_COLD_DIR", "a shorter path", .path = &settings.cold_directory },
	{ "FALLOW_COLD_SCOPE", "all or malloc", .read = settings_read_cold_scope },
	{ "FALLOW_HUGE_PAGES", "on or off", .read = settings_read_huge_pages },
	{ "FALLOW_NUMA", "fewer than 512 characters", .read = settings_read_numa },
	{ "FALLOW_TRACKING", "auto, on or off", .read = settings_read_tracking },
	{ "FALLOW_PAUSE", "a time from 0.1ms up, or off", .read = settings_read_pause },
	{ "FALLOW_PERF", "map, jitdump or off", .read = settings_read_perf },
	{ "FALLOW_VERIFY", "on or off", .is_on = &settings.verify },
	{ "FALLOW_STRESS", "a number of allocations, or off", .read = settings_read_stress },
	{ "FALLOW_STATS", "a shorter path", .path = &settings.stats },
	{ "FALLOW_HEAP_DUMP", "a shorter path", .path = &settings.heap_dump },
	{ "FALLOW_PROFILE", "a shorter path", .path = &settings.profile },
	{ "FALLOW_PROFILE_FILTERS", "a number", .number = &settings.profile_filters },
	{ "FALLOW_PROFILE_FORMAT", "pprof or folded", .read = settings_read_profile_format },
	{ "FALLOW_PROFILE_INODE", "an inode's number", .number = &settings.profile_inode },
	{ "FALLOW_PROFILE_INTERVAL", "a size from 4K to 1G",
	  .read = settings_read_profile_interval },
	{ "FALLOW_PROFILE_KEY", "a number", .number = &settings.profile_key },
	{ "FALLOW_PROFILE_NAMESPACE", "an inode's number", .number = &settings.profile_namespace },
	{ "FALLOW_PROFILE_PID", "a process's id", .read = settings_read_profile_pid },
	{ "FALLOW_PROFILE_REQUIRED", "on or off", .is_on = &settings.profile_required },
};

/* Entries of the environment that were ignored, for settings_complain(). */
static const char *ignored[IGNORED_MAX];
static size_t ignored_count;

static const struct setting *settings_find(const char *entry, const char **value)
{
	size_t length = strcspn(entry, "=");

	*value = entry[length] ? entry + length + 1 : "";
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strlen(known[i].name) == length && parse_starts_with(entry, known[i].name))
			return &known[i];
	}
	return NULL;
}

static bool settings_read(const char *entry)
{
	const char *value;
	const struct setting *setting = settings_find(entry, &value);

	if (!setting || parse_is_one_of(value, ""))
		return setting;
	if (setting->path)
		return settings_read_path(setting->path, value);
	if (setting->number)
		return parse_is_off(value) || parse_count(value, setting->number);
	return setting->is_on ? settings_read_switch(setting->is_on, value) : setting->read(value);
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
STARTUP_BASE static void settings_init(UNUSED int count, UNUSED char *const *arguments,
				       char *const *environment)
{
	int saved_errno = errno;

	settings.huge_pages = geometry_huge_pages_fit();
	if (environment && !LIBC(getauxval)(AT_SECURE)) {
		for (; *environment; environment++) {
			if (parse_starts_with(*environment, PREFIX) &&
			    !settings_read(*environment) && ignored_count < IGNORED_MAX)
				ignored[ignored_count++] = *environment;
		}
	}
	own_is_wanted = settings.cold != NEVER;
	checkers_find();
	/* No checker knows userfaultfd, or how Fallow's threads take turns with the program's. */
	if (checkers.any)
		settings.pager = SETTINGS_PAGER_OFF;
	errno = saved_errno;
}
