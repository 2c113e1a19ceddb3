/* SPDX-License-Identifier: MIT */
/* Saved snapshots have these addresses in their headers. If they ever change, those load lazily instead. */
#include "heap/objects/class-store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/checkers.h"
#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

#define STORE_SIZE ((FALLOW_CLASS_ID_MAX + 1UL) * CLASS_STORE_STEP)

_Static_assert(sizeof(struct class) + CLASS_NAME_MAX < CLASS_STORE_STEP, "a class fits its slot");

static char *_Atomic store;
static _Atomic bool is_taken[FALLOW_CLASS_ID_MAX + 1];

static char *class_store_open(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	struct span mapping = { (char *)CLASS_STORE_START, STORE_SIZE };
	char *first = NULL;

	if (store)
		return store;
	if (sys_map_as(&mapping, SYS_PLACE_OFFERED, PROT_READ | PROT_WRITE, flags) &&
	    sys_map_as(&mapping, SYS_PLACE_ANYWHERE, PROT_READ | PROT_WRITE, flags))
		return NULL;
	sys_advise(mapping, MADV_NOHUGEPAGE);
	if (!atomic_compare_exchange_strong(&store, &first, mapping.start))
		dispose(mapping);
	else
		checkers_add_roots(mapping);
	return store;
}

/* A header has its class's address shifted, so a checker would take a block of malloc's for a leak. */
static struct class *class_store_map_one(void)
{
	struct span mapping = { .size = geometry_page() };

	if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
		return NULL;
	checkers_add_roots(mapping);
	return (struct class *)(void *)mapping.start;
}

int class_store_take(struct class **class, size_t id, size_t length)
{
	if (!id)
		return (*class = checkers.any ? class_store_map_one() :
						calloc(1, sizeof(**class) + length + 1)) ?
			       0 :
			       -ENOMEM;
	if (!class_store_open())
		return -ENOMEM;
	*class = (struct class *)(void *)(store + id * CLASS_STORE_STEP);
	return atomic_exchange(&is_taken[id], true) ? -EEXIST : 0;
}

void class_store_free(struct class *class)
{
	const size_t id = class_store_id(class);

	if (id) {
		memset(class, 0, CLASS_STORE_STEP);
		is_taken[id] = false;
	} else if (checkers.any) {
		checkers_remove_roots((struct span){ (char *)class, geometry_page() });
		dispose((struct span){ (char *)class, geometry_page() });
	} else {
		explicit_bzero(class, sizeof(*class));
		free(class);
	}
}

size_t class_store_id(const struct class *class)
{
	return store && span_contains((struct span){ store, STORE_SIZE }, class) ?
		       (size_t)((const char *)class - store) / CLASS_STORE_STEP :
		       0;
}
