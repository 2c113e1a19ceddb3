/* SPDX-License-Identifier: MIT */
/* One heap, the thread attached to it, and a few classes of objects to refer to. */
#ifndef SELFTESTS_REFS_SUPPORT_WORLD_H
#define SELFTESTS_REFS_SUPPORT_WORLD_H

#include <errno.h>

#include <fallow/fallow.h>

#include "base/compiler.h"
#include "selftests/harness/harness.h"
#include "selftests/harness/process.h"

/* Odd values are not references. Bit 1 and the top 16 bits are tags that a reference may carry. */
#define SMALL(number) ((fallow_value)(number) << 1 | 1)
#define TAGS ((fallow_value)0xabcd << 48 | 2)
#define CLEARED SMALL(0xdead)

/* Enough references to fill several of a table's chunks. */
#define MANY 2000

struct cell {
	struct fallow_object object;
	size_t id;
	fallow_value strong;
	fallow_value weak;
	fallow_value key;
	fallow_value value;
};

/* Its elements are strong slots, weak slots, or keys each followed by a value. */
struct row {
	struct fallow_array array;
	fallow_value slots[];
};

extern struct fallow_heap *heap;
extern struct fallow_thread *thread;
extern struct fallow_class *cell_class, *strong_row, *weak_row, *ephemeron_row;

void world_open(bool scan_stacks);
void world_close(void);

/* These are no safepoints, so a test chooses when its pointers die. */
struct cell *cell_in(enum fallow_space space, size_t id);
struct cell *cell_new(size_t id);
struct row *row_new(const struct fallow_class *type, size_t length);

struct fallow_ref refer(enum fallow_ref_kind kind, const void *object);
struct fallow_ref hold(const void *object);
struct fallow_ref watch(const void *object);
void *object_of(struct fallow_ref ref);
struct cell *cell_of(struct fallow_ref ref);
bool has_died(struct fallow_ref weak);

/* The id of the cell that @value refers to, which is checked to be one. */
size_t id_of(fallow_value value);
size_t id_at(struct fallow_ref ref);

/* Collects, and then allocates over whatever that has freed. */
void collect(enum fallow_collection kind);

/* Allocates garbage as a program would, through safepoints. */
void churn(size_t cells);

struct fallow_heap_stats world_stats(void);

#define STORE(holder, member, target) \
	fallow_store(thread, holder, &(holder)->member, (fallow_value)(target))

#define COLLECTION_ADD(fixture, name, collection)                                  \
	FIXTURE_VARIANT_ADD(fixture, name){ collection };                          \
	FIXTURE_VARIANT_ADD_WITH(fixture, name##_checked,                          \
				 .env = { "FALLOW_VERIFY=on", "FALLOW_STRESS=1" }) \
	{                                                                          \
		collection                                                         \
	}

/* A fixture whose tests run for each variant->kind of collection, with and without the checks. */
#define FIXTURE_COLLECTIONS(fixture, scan_stacks)             \
	FIXTURE(fixture){};                                   \
	FIXTURE_SETUP(fixture)                                \
	{                                                     \
		world_open(scan_stacks);                      \
	}                                                     \
	FIXTURE_TEARDOWN(fixture)                             \
	{                                                     \
		world_close();                                \
	}                                                     \
	FIXTURE_VARIANT(fixture)                              \
	{                                                     \
		enum fallow_collection kind;                  \
	};                                                    \
	COLLECTION_ADD(fixture, young, FALLOW_COLLECT_YOUNG); \
	COLLECTION_ADD(fixture, old, FALLOW_COLLECT_OLD);     \
	COLLECTION_ADD(fixture, full, FALLOW_COLLECT_FULL)

/* A fixture whose tests run once. */
#define FIXTURE_WORLD(fixture)     \
	FIXTURE(fixture){};        \
	FIXTURE_SETUP(fixture)     \
	{                          \
		world_open(false); \
	}                          \
	FIXTURE_TEARDOWN(fixture)  \
	{                          \
		world_close();     \
	}                          \
	struct fixture##_self

#endif
