/* SPDX-License-Identifier: MIT */
/* The FALLOW_ environment variables, read once when the library is loaded. */
#ifndef FALLOW_BASE_SETTINGS_H
#define FALLOW_BASE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <fallow/profile.h>

#include "base/compiler.h"
#include "base/files/filename.h"
#include "base/kernel/clock.h"

#define SETTINGS_NUMA_MAX 512

/* The mean bytes between samples. A sampled block takes a whole page. */
#define SETTINGS_INTERVAL_MIN (4 * KIB)
#define SETTINGS_INTERVAL_DEFAULT (512 * KIB)
#define SETTINGS_INTERVAL_MAX GIB

enum settings_pager {
	SETTINGS_PAGER_AUTO,
	SETTINGS_PAGER_UFFD,
	SETTINGS_PAGER_FAULTS,
	SETTINGS_PAGER_THREAD,
	SETTINGS_PAGER_OFF,
};

enum settings_choice {
	SETTINGS_AUTO,
	SETTINGS_ON,
	SETTINGS_OFF,
};

enum settings_cold_scope {
	SETTINGS_COLD_ALL,
	SETTINGS_COLD_MALLOC,
};

enum settings_perf {
	SETTINGS_PERF_OFF,
	SETTINGS_PERF_MAP,
	SETTINGS_PERF_JITDUMP,
};

#define SETTINGS_RETURN_AFTER_DEFAULT (2 * SECOND)
#define SETTINGS_PAUSE_MIN (100 * MICROSECOND)

struct settings {
	enum settings_pager pager;
	size_t limit;	       /* SIZE_MAX for none */
	uint64_t return_after; /* nanoseconds, or NEVER */
	uint64_t cold;	       /* likewise */
	struct filename cold_directory;
	enum settings_cold_scope cold_scope;
	bool huge_pages;
	enum settings_choice tracking;
	enum settings_perf perf;
	uint64_t pause; /* nanoseconds; NEVER for no goal, or 0 for the default */
	bool verify;
	size_t stress;	  /* allocations between collections, or 0 */
	const char *numa; /* to be read once the nodes are known, or NULL */
	struct filename stats;
	struct filename heap_dump;
	struct filename profile;
	enum fallow_profile_format profile_format;
	uint64_t profile_interval;
	uint64_t profile_key;	  /* see profile/handover.h; or 0 */
	uint64_t profile_filters; /* how many seccomp filters allow a mirror */
	uint64_t profile_inode; /* that the file descriptor which @profile names must have; or 0 */
	uint64_t profile_namespace; /* the inode of @profile_pid's PID namespace; or 0 */
	bool profile_required;
	pid_t profile_pid; /* the process whose profile gets no suffix; 0 for any that has not forked */
};

extern struct settings settings;

/* The mode that FALLOW_PAGER asks for, by its canonical name. */
PRIVATE_API const char *fallow_settings_pager(void);

/* Prints a line for each FALLOW_ variable that was ignored. */
void settings_complain(void);

#endif
