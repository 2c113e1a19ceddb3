/* SPDX-License-Identifier: MIT */
/*
 * The profile store: all that the profiler has learnt. While it is open entries are only ever added,
 * and they refer to each other by offset, so another process can copy it and still read its copy.
 */
#ifndef FALLOW_PROFILE_ENTRIES_H
#define FALLOW_PROFILE_ENTRIES_H

#include <sys/types.h>

#include "base/data/span.h"
#include "base/threads/lock.h"

#define PROFILE_STORE_BUCKETS (16 * KIB)
/* The offset of the first entry, after the buckets. */
#define PROFILE_STORE_FIRST (PROFILE_STORE_BUCKETS * sizeof(uint32_t))
#define PROFILE_STORE_SIZE_MAX GIB
#define PROFILE_STORE_MOMENTS 512

/* Objects are counted in 256ths, since a sample stands for a fractional number of them. */
#define OBJECT_PARTS 256

enum __attribute__((packed)) entry_kind {
	ENTRY_NAME,   /* key: a name and a file's name, each with its NUL */
	ENTRY_MODULE, /* key: the load bias, and the loader's name for it with its NUL */
	ENTRY_SITE,   /* key: a struct site_head, then the stack, innermost first */
	ENTRY_CODE,   /* key: an address in code that is in neither a module nor a code space */
};

/* An offset in a module, or a line in a named function. All zeros is none. */
struct frame {
	uint32_t entry;
	uint32_t place;
};

struct site_head {
	uint32_t class;	 /* the offset of a name entry, or 0 */
	uint32_t window; /* or 0 */
};

struct amount {
	int64_t objects;
	int64_t bytes;
};

struct site {
	struct amount allocated;
	struct amount live;
	int64_t bytes_at_peak; /* valid only while @peaks is the store's: use site_peak_bytes() */
	uint64_t peaks;
};

struct module {
	uint32_t path;	/* the offset of a name entry, with the absolute path */
	uint64_t inode; /* 0 if it could not be found out */
	int64_t modified;
};

struct entry {
	uint32_t next;
	uint32_t id; /* what a sample knows a site by; never 0 */
	uint16_t key_size;
	enum entry_kind kind;
	union {
		struct site site;
		struct module module;
	};
	char key[];
};

struct moment {
	uint64_t time; /* since profiling began */
	uint64_t live_bytes;
	uint64_t resident_bytes;
	uint64_t collections;
	uint64_t pager_bytes;
};

/* Why a window's stacks have only the allocator's caller. */
enum stack_obstacle {
	STACKS_ARE_WHOLE,
	STACKS_NEED_A_THREAD,
	STACKS_NEED_LIBUNWIND,
};

struct profile_store {
	struct lock lock;	   /* guards the rest, and no other is taken under it */
	_Atomic uint64_t interval; /* the mean bytes between samples; 0 while it is closed */
	_Atomic uint32_t openings;
	_Atomic bool is_lasting; /* FALLOW_PROFILE keeps it open */
	pid_t owner;		 /* FALLOW_PROFILE_PID */
	_Atomic uint32_t window; /* that new samples belong to, or 0 */
	enum stack_obstacle stack_obstacle;
	uint64_t began_at;
	struct span mapping;
	size_t used;
	int64_t live_bytes;
	int64_t peak_bytes;
	uint64_t peaks; /* how often @peak_bytes has risen */
	_Atomic uint64_t lost_samples;

	/* See timeline.c. */
	_Atomic uint64_t next_moment_at;
	unsigned int thinnings;
	size_t moment_count;
	struct moment moments[PROFILE_STORE_MOMENTS];
};

extern struct profile_store profile_store;

static inline struct entry *profile_store_entry(const struct profile_store *from, uint32_t offset)
{
	return (struct entry *)(void *)(from->mapping.start + offset);
}

static inline size_t entry_size(size_t key_size)
{
	return align_up(sizeof(struct entry) + key_size, _Alignof(struct entry));
}

/* The bytes that @site held at the process's peak. */
static inline int64_t site_peak_bytes(const struct profile_store *from, const struct site *site)
{
	return site->peaks == from->peaks ? site->bytes_at_peak : site->live.bytes;
}

#endif
