/* SPDX-License-Identifier: MIT */
/* It shares no list and no bitmap with the cycle that it checks. Without memory it checks less. */
#include "heap/collectors/retrace.h"

#include "heap/roots/holders.h"
#include "heap/roots/roots.h"
#include "heap/spaces/block.h"
#include "heap/spaces/pointers.h"

struct retrace {
	struct fallow_visitor visitor;
	struct table reached;
	struct vector unscanned;
	const struct fallow_object *holder; /* NULL among the roots */
};

static struct fallow_object *retrace_reach(struct fallow_visitor *visitor,
					   struct fallow_object *object,
					   UNUSED const fallow_value *slot)
{
	struct retrace *retrace = container_of(visitor, struct retrace, visitor);
	const struct gc_block *block = gc_block_find(&visitor->heap->blocks, (uintptr_t)object);

	if (!block || gc_block_is_immortal(block) ||
	    table_find(&retrace->reached, (uintptr_t)object))
		return object;
	if (cohort_is_white(visitor->heap->spaces.condemned, object))
		message_abort(
			"concurrent marking has not reached the %.60s at %p, which the %.60s at %p refers to: a write barrier was missed",
			object_class(object)->name, (void *)object,
			retrace->holder ? object_class(retrace->holder)->name : "root",
			retrace->holder ? (const void *)retrace->holder : (const void *)slot);
	if (table_add(&retrace->reached, (uintptr_t)object))
		vector_push(&retrace->unscanned, (uintptr_t)object);
	return object;
}

/* The verifier sees to these after the pause, when each must refer to a survivor or be cleared. */
static void retrace_skip_weak(UNUSED struct fallow_visitor *visitor, UNUSED fallow_value *slot)
{
}

static void retrace_skip_ephemeron(UNUSED struct fallow_visitor *visitor, UNUSED fallow_value *key,
				   UNUSED fallow_value *value)
{
}

void retrace_check_marks(struct fallow_heap *heap)
{
	struct retrace retrace = { .visitor = { heap, heap->tagging, retrace_reach,
						retrace_skip_weak, retrace_skip_ephemeron,
						pointers_visit, false } };

	roots_visit(heap, FALLOW_COLLECT_OLD, &retrace.visitor);
	table_for_each(pin, &heap->roots.pins)
		retrace_reach(&retrace.visitor, (struct fallow_object *)pin->key, NULL);
	holders_visit_all(heap, &retrace.visitor, NULL);
	while (retrace.unscanned.count) {
		struct fallow_object *object =
			(void *)retrace.unscanned.words[--retrace.unscanned.count];

		retrace.holder = object;
		visit_object(&retrace.visitor, object);
	}
	table_free(&retrace.reached);
	vector_free(&retrace.unscanned);
}
