// SPDX-License-Identifier: MIT
/* A loader builds a large list of small objects among temporary ones, reads it and frees it. */
#include "tools/bench/support/object.h"

#define TEMPORARY_SLOTS 16

struct node {
	struct node *next;
	struct object *object;
};

static struct node *load(struct object_maker *maker, size_t bytes)
{
	struct object *temporaries[TEMPORARY_SLOTS] = { NULL };
	struct node *list = NULL;
	struct node **tail = &list;

	for (size_t loaded = 0, count = 0; loaded < bytes; count++) {
		struct node *node = workload_allocated(malloc(sizeof(*node)), sizeof(*node));

		object_replace(maker, &temporaries[count % TEMPORARY_SLOTS]);
		*node = (struct node){ .object = object_new(maker) };
		*tail = node;
		tail = &node->next;
		loaded += sizeof(*node) + node->object->size;
	}
	object_delete_all(maker, temporaries, TEMPORARY_SLOTS);
	return list;
}

int main(int argc, char **argv)
{
	struct object_maker maker = { .random = 1 };
	struct node *list;

	workload_expect_arguments(argc, 1, "MIB");
	object_choose_sizes();
	list = load(&maker, workload_number(argv[1], 1, SIZE_MAX / MIB) * MIB);

	for (const struct node *node = list; node; node = node->next)
		object_check(node->object);

	while (list) {
		struct node *next = list->next;

		object_delete(&maker, list->object);
		free(list);
		list = next;
	}
	object_check_balance(maker.balance);
	return 0;
}
