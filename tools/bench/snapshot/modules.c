/* SPDX-License-Identifier: MIT */
/* What the snapshot benchmark's two programs share. */
#include "tools/bench/snapshot/modules.h"

#include "tools/bench/support/workload.h"

struct fallow_class *modules_classes[MODULES_CLASSES];

struct fallow_thread *modules_attach(void)
{
	const struct fallow_heap_options options = { .size = sizeof(options), .tag_mask = 1 };
	struct fallow_class_options layouts[] = {
		{ .name = "syntax",
		  .fixed_size = sizeof(struct syntax),
		  .fixed.strong =
			  FALLOW_SLOT(struct syntax, left) | FALLOW_SLOT(struct syntax, right) },
		{ .name = "text", .fixed_size = sizeof(struct text), .element_size = 1 },
		{ .name = "table",
		  .fixed_size = sizeof(struct table),
		  .element_size = sizeof(fallow_value),
		  .element.strong = 1 },
	};
	struct fallow_error error;
	struct fallow_heap *heap = fallow_heap_create(&options, &error);
	struct fallow_thread *thread = heap ? fallow_attach(heap, &error) : NULL;

	for (size_t i = 0; thread && i < MODULES_CLASSES; i++) {
		layouts[i].size = sizeof(layouts[i]);
		layouts[i].id = i + 1;
		if (!(modules_classes[i] = fallow_class_create(&layouts[i], &error)))
			thread = NULL;
	}
	if (!thread)
		workload_fail("%s", error.message);
	return thread;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
uint32_t modules_add_up(const struct syntax *tree)
{
	const struct text *text = (const struct text *)tree->left;
	const uint32_t own = tree->kind + tree->line;

	if (tree->kind == SYNTAX_NAME)
		return own + (uint32_t)(tree->right + text->array.length) + text->bytes[0];
	return own + modules_add_up((const struct syntax *)tree->left) +
	       3 * modules_add_up((const struct syntax *)tree->right);
}
