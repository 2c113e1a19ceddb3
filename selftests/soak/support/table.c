// SPDX-License-Identifier: MIT
/* A list's numbers count down to its slot's index, in steps of the table's length. */
#include "selftests/soak/support/table.h"

struct slots {
	struct fallow_array array;
	fallow_value lists[];
};

struct link {
	struct fallow_object object;
	fallow_value next;
	fallow_value text;
	fallow_value weak; /* to the next, so it is never cleared */
	uint64_t number;
	uint64_t seed;
};

struct text {
	struct fallow_array array;
	char bytes[];
};

struct fallow_class *table_classes[TABLE_CLASS_COUNT];

void table_make_classes(void)
{
	struct fallow_class_options options[TABLE_CLASS_COUNT] = {
		[TABLE_SLOTS] = { .name = "slots",
				  .fixed_size = sizeof(struct slots),
				  .element_size = sizeof(fallow_value),
				  .element.strong = 1 },
		[TABLE_LINK] = { .name = "link",
				 .fixed_size = sizeof(struct link),
				 .fixed.strong = FALLOW_SLOT(struct link, next) |
						 FALLOW_SLOT(struct link, text),
				 .fixed.weak = FALLOW_SLOT(struct link, weak) },
		[TABLE_TEXT] = { .name = "text",
				 .fixed_size = sizeof(struct text),
				 .element_size = 1 },
	};

	for (size_t i = 0; i < TABLE_CLASS_COUNT; i++) {
		options[i].size = sizeof(options[i]);
		ASSERT_NE(NULL, table_classes[i] = fallow_class_create(&options[i], NULL));
	}
}

struct fallow_thread *table_open_heap(struct fallow_heap_options options, struct fallow_heap **heap)
{
	struct fallow_thread *thread;

	options.size = sizeof(options);
	*heap = fallow_heap_create(&options, NULL);
	thread = *heap ? fallow_attach(*heap, NULL) : NULL;
	if (*heap && !thread)
		fallow_heap_destroy(*heap);
	return thread;
}

void table_close_heap(struct fallow_thread *thread, struct fallow_heap *heap)
{
	fallow_detach(thread);
	fallow_heap_destroy(heap);
}

struct fallow_ref table_create(struct fallow_thread *thread, size_t length)
{
	const struct slots *slots =
		fallow_allocate_array(thread, table_classes[TABLE_SLOTS], length);

	return slots ? fallow_ref_add(thread, FALLOW_REF_GLOBAL, (fallow_value)slots) :
		       (struct fallow_ref){ 0 };
}

static bool table_add_text(struct fallow_thread *thread, struct fallow_thread *lender,
			   struct fallow_ref head, uint64_t *random)
{
	static const enum fallow_space spaces[8] = { FALLOW_SPACE_OLD, FALLOW_SPACE_NON_MOVABLE };
	const size_t size = soak_pick(random, soak_pick(random, 400) ? 600 : 400 * KIB);
	struct text *text = fallow_allocate_in(soak_pick(random, 8) ? thread : lender,
					       table_classes[TABLE_TEXT], size,
					       spaces[soak_pick(random, ARRAY_SIZE(spaces))], 0);
	struct link *link = (struct link *)fallow_decode(thread, head);

	if (!text)
		return false;
	ASSERT_TRUE(pattern_is_zero(text->bytes, size));
	pattern_fill(text->bytes, size, link->seed = pattern_random(random));
	fallow_store(thread, link, &link->text, (fallow_value)text);
	return true;
}

static bool table_add_link(struct fallow_thread *thread, struct fallow_ref head, uint64_t number)
{
	struct link *link = fallow_allocate(thread, table_classes[TABLE_LINK]);

	if (!link)
		return false;
	link->next = link->weak = fallow_decode(thread, head);
	link->number = number;
	fallow_ref_set(thread, head, (fallow_value)link);
	return true;
}

bool table_renew(struct fallow_thread *thread, struct fallow_thread *lender,
		 struct fallow_ref table, uint64_t *random)
{
	const size_t length = ((struct slots *)fallow_decode(thread, table))->array.length;
	const size_t index = soak_pick(random, length), count = soak_pick(random, 24) + 1;
	const struct fallow_scope scope = fallow_scope_open(thread);
	const struct fallow_ref head = fallow_handle(thread, 0);
	bool is_whole = head.word;

	for (size_t i = 0; is_whole && i < count; i++)
		is_whole = table_add_link(thread, head, index + i * length) &&
			   (soak_pick(random, 3) || table_add_text(thread, lender, head, random));
	if (is_whole) {
		struct slots *slots = (struct slots *)fallow_decode(thread, table);

		fallow_store(thread, slots, &slots->lists[index], fallow_decode(thread, head));
	}
	fallow_scope_close(thread, scope);
	return is_whole;
}

static bool table_check_list(const struct slots *slots, size_t index)
{
	const struct link *link =
		(const struct link *)__atomic_load_n(&slots->lists[index], __ATOMIC_ACQUIRE);
	const bool exists = link;

	for (const struct link *next; link; link = next) {
		const struct text *text = (const struct text *)link->text;

		next = (const struct link *)link->next;
		ASSERT_EQ(table_classes[TABLE_LINK], fallow_class_of(link));
		ASSERT_EQ(next ? next->number + slots->array.length : index, link->number);
		ASSERT_EQ(link->next, link->weak);
		ASSERT_TRUE(!text || pattern_holds(text->bytes, text->array.length, link->seed));
	}
	return exists;
}

void table_check_one(fallow_value table, uint64_t *random)
{
	const struct slots *slots = (const struct slots *)table;

	table_check_list(slots, soak_pick(random, slots->array.length));
}

size_t table_check(fallow_value table)
{
	const struct slots *slots = (const struct slots *)table;
	size_t count = 0;

	for (size_t i = 0; i < slots->array.length; i++)
		count += table_check_list(slots, i);
	return count;
}
