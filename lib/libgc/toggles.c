// SPDX-License-Identifier: MIT
/* Toggle references: each is a long link, and a root for as long as the program says so. */
#include <stdlib.h>

#include "libgc/libgc.h"

/* In memory from malloc, which is not scanned. */
struct toggle {
	void *object; /* NULL once it has died */
	bool is_strong;
	struct toggle *next;
};

static struct toggle *toggles;

int GC_toggleref_add(void *object, int is_strong)
{
	struct toggle *toggle;

	if (!GC_get_toggleref_func())
		return GC_SUCCESS;
	toggle = malloc(sizeof(*toggle));
	if (!toggle)
		return GC_NO_MEMORY;
	*toggle = (struct toggle){ .object = object, .is_strong = is_strong };
	if (fallow_cells_link(LINK_LONG, &toggle->object, object)) {
		free(toggle);
		return GC_NO_MEMORY;
	}
	fallow_cells_lock();
	toggle->next = toggles;
	toggles = toggle;
	fallow_cells_unlock();
	GC_reachable_here(object);
	return GC_SUCCESS;
}

/* Returns whether it is to stay. */
static bool toggles_judge(struct toggle *toggle)
{
	GC_ToggleRefStatus status;

	if (!toggle->object || !libgc.judge_toggle)
		return toggle->object;
	status = libgc.judge_toggle(toggle->object);
	toggle->is_strong = status == GC_TOGGLE_REF_STRONG;
	return status != GC_TOGGLE_REF_DROP;
}

void libgc_judge_toggles(void)
{
	for (struct toggle **link = &toggles, *toggle; (toggle = *link);) {
		if (toggles_judge(toggle)) {
			link = &toggle->next;
			continue;
		}
		*link = toggle->next;
		fallow_cells_unlink(LINK_LONG, &toggle->object);
		free(toggle);
	}
}

void libgc_mark_toggles(void)
{
	for (struct toggle *toggle = toggles; toggle; toggle = toggle->next) {
		if (toggle->is_strong)
			fallow_cells_mark_roots(SPAN_OF(&toggle->object));
	}
}
