/* SPDX-License-Identifier: MIT */
/* A copy of a process's profile store, with every frame resolved to functions and lines. */
#ifndef FALLOW_DUMP_PROFILE_H
#define FALLOW_DUMP_PROFILE_H

#include <stdio.h>

#include "base/data/table.h"
#include "base/data/vector.h"
#include "base/message.h"
#include "dump/process.h"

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
	size_t line_count; /* at least 1, and from the innermost */
	struct line *lines;
};

struct profile {
	struct process process;
	struct profile_store profile_store;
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

/* Whatever it returns, profile_close() must follow. */
int profile_open(struct profile *profile, pid_t pid, struct fallow_error *error);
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

/* The first is the class, and the stack follows. */
static inline const struct frame *site_frames(const struct entry *site)
{
	ASSERT(site->kind == ENTRY_SITE);
	return (const struct frame *)(const void *)site->key;
}

static inline size_t site_frame_count(const struct entry *site)
{
	return site->key_size / sizeof(struct frame);
}

#endif
