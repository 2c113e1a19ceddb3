/* SPDX-License-Identifier: MIT */
/* Numbered lists, which show a node that was lost or mistaken for another. */
#include "selftests/heap/support/world.h"

size_t list_grow(size_t root, size_t count, enum fallow_space space)
{
	for (size_t done = 0; done < count; done++) {
		struct node *node =
			space == FALLOW_SPACE_YOUNG ?
				fallow_allocate(world.thread, world.node) :
				fallow_allocate_in(world.thread, world.node, 0, space, 0);
		const struct node *next = world_root(root);

		if (!node)
			return done;
		node->next = (fallow_value)next;
		node->number = next ? next->number + 1 : 0;
		world_keep(root, node);
	}
	return count;
}

void list_thin(size_t root, size_t step)
{
	for (struct node *node = world_root(root); node; node = (struct node *)node->next) {
		fallow_value next = node->next;

		for (size_t i = 1; i < step && next; i++)
			next = ((struct node *)next)->next;
		fallow_store(world.thread, node, &node->next, next);
	}
}

size_t list_check(size_t root, size_t step)
{
	size_t count = 0;

	for (const struct node *node = world_root(root), *next; node; node = next, count++) {
		next = (const struct node *)node->next;
		if (fallow_class_of(node) != world.node ||
		    (next && next->number + step != node->number))
			FAIL("the list is broken at node %zu, at %p", count, (const void *)node);
	}
	return count;
}
