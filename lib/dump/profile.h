/* SPDX-License-Identifier: MIT */
/* A copy of a process's profile store, with every frame resolved to functions and lines. */
#ifndef FALLOW_DUMP_PROFILE_H
#define FALLOW_DUMP_PROFILE_H

#include <stdio.h>

#include "base/data/table.h"
#include "base/data/vector.h"
#include "base/message.h"
#include "dump/ask.h"
#include "dump/perf-map.h"
#include "profile/mirror.h"

#define PROFILE_USAGES_MAX (2 + REGION_SPACE_COUNT + CLASS_END)

/* Strings are indexes into the profile's. */
struct line {
	size_t name;
	size_t linkage_name;
	size_t file;
	uint32_t number;
};

struct location {
	size_t id; /* from 1 */
	struct frame frame;
	uintptr_t address; /* or 0 for a frame that was known by its name */
	size_t line_count; /* at least 1, and from the innermost */
	struct line *lines;
};

struct profile {
	struct process process;
	struct profile_store profile_store;
	uint32_t window; /* the one whose sites are wanted, or 0 for all */
	bool needs_no_lines;
	char command[PROFILE_COMMAND_MAX];
	struct perf_maps perf_maps;
	struct vector nameless;	    /* locations that no symbol covers */
	struct vector sites;	    /* entries that are whole */
	struct table locations;	    /* by frame */
	struct table modules;	    /* from an entry's offset to its symbols */
	struct vector strings;	    /* the first is empty */
	struct table string_ids;    /* by hash */
	struct location *resolving; /* the one that lines are being added to */
	struct moment now;
	struct fallow_usage usages[PROFILE_USAGES_MAX]; /* none if the page map is out of reach */
	size_t usage_count;
	int result; /* -ENOMEM once anything has gone missing */
};

/*
 * Copies all that is needed from the process, which may then end. @window is all zeros for the whole of
 * a lasting profile. Whatever it returns, profile_close() must follow.
 */
int profile_open(struct profile *profile, pid_t pid, struct window window,
		 struct fallow_error *error);

/* Gives @profile, which is open or all zeros, the store in process @pid's @mirror. */
int profile_take_mirror(struct profile *profile, pid_t pid, struct mirror_view mirror);

/* Finds the sites, and names their frames. */
int profile_resolve(struct profile *profile, struct fallow_error *error);

void profile_close(struct profile *profile);

size_t profile_string(struct profile *profile, const char *text);

static inline const char *profile_text(const struct profile *profile, size_t string)
{
	ASSERT(string < profile->strings.count);
	return (const char *)profile->strings.words[string];
}

/* The first string of a name's entry, or an empty one. */
const char *profile_name(const struct profile *profile, uint32_t offset);

/* The entry at @offset if it is whole and of @kind, or NULL. */
const struct entry *profile_entry(const struct profile *profile, uint32_t offset,
				  enum entry_kind kind);

/* For a frame of one of its sites. */
const struct location *profile_location(const struct profile *profile, struct frame frame);

static inline const struct site_head *site_head(const struct entry *site)
{
	ASSERT(site->kind == ENTRY_SITE);
	return (const struct site_head *)(const void *)site->key;
}

/* Innermost first. */
static inline const struct frame *site_frames(const struct entry *site)
{
	return (const struct frame *)(const void *)(site_head(site) + 1);
}

static inline size_t site_frame_count(const struct entry *site)
{
	return size_excess(site->key_size, sizeof(struct site_head)) / sizeof(struct frame);
}

/* A module's load bias, or the address of generated code. */
static inline uintptr_t entry_address(const struct entry *entry)
{
	ASSERT(entry->kind == ENTRY_MODULE || entry->kind == ENTRY_CODE);
	return *(const uintptr_t *)(const void *)entry->key;
}

#endif
