/* SPDX-License-Identifier: MIT */
/* Saves and opens the world's heap, and looks at files. */
#ifndef SELFTESTS_SNAPSHOT_FILES_H
#define SELFTESTS_SNAPSHOT_FILES_H

#include "base/data/span.h"
#include "selftests/harness/spawn.h"
#include "selftests/heap/support/world.h"

#define CHUNK (64 * KIB)
#define PATH "heap.snapshot"

/* The nodes in the usual list: 8 MiB of them. */
#define NODES (8 * MIB / sizeof(struct node))

extern _Thread_local struct fallow_snapshot *snapshot;
extern _Thread_local struct fallow_error error;

/* These take the fields of a struct fallow_snapshot_options, and set error. */

/* Saves the world's first root as "root". */
#define TRY_SAVE(path, ...) files_save(path, (struct fallow_snapshot_options){ __VA_ARGS__ })

/* Opens it with the world's classes, and puts it back in that root. It sets snapshot too. */
#define TRY_OPEN(path, ...) files_open(path, (struct fallow_snapshot_options){ __VA_ARGS__ })

int files_save(const char *path, struct fallow_snapshot_options options);
struct fallow_snapshot *files_open(const char *path, struct fallow_snapshot_options options);

/* Saves a list of NODES at PATH, from a world of its own. */
void files_save_list(void);

/* Opens PATH in the world, or stops the test. */
void files_restore(void);

struct fallow_snapshot_info files_info(void);

/* Skips the test unless the snapshot is being loaded lazily; fails it if the kernel would allow that. */
void files_require_laziness(void);

/* The bytes are never freed. */
struct span files_read(const char *path);
void files_write(const char *path, struct span bytes);

/* How many entries the current directory has. */
size_t files_count(void);

#endif
