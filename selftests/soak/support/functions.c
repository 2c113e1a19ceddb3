// SPDX-License-Identifier: MIT
/* Installs, calls and drops functions that each return a number of their own. */
#include "selftests/code/support/emit.h"
#include "selftests/soak/support/table.h"

#define FUNCTIONS 300
#define SIZE_MOST (12 * KIB)

/* The first never changes. */
static struct function {
	struct fallow_code *code;
	uint64_t value;
} functions[FUNCTIONS];

static struct fallow_code_space *spaces[2];

static struct function functions_make(struct fallow_code_space *space, uint64_t *random)
{
	char bytes[SIZE_MOST] = "";
	const uint64_t value = pattern_random(random);
	const size_t size = EMIT_SIZE + soak_pick(random, value % 16 ? 500 : SIZE_MOST - EMIT_SIZE);

	emit_constant(bytes, value);
	return (struct function){ fallow_code_install(space, bytes, size, "soak", NULL), value };
}

static void functions_check(const struct function *function)
{
	if (!function->code)
		return;
	ASSERT_EQ(function->value, emit_run(function->code->start, 0));
	ASSERT_EQ(function->code, fallow_code_find(function->code->start));
}

void functions_open(void)
{
	const struct fallow_code_options dual = { .size = sizeof(dual), .mode = FALLOW_CODE_DUAL };

	ASSERT_NE(NULL, spaces[0] = fallow_code_space_create(NULL, NULL));
	ASSERT_NE(NULL, spaces[1] = fallow_code_space_create(&dual, NULL));
	functions[0] = functions_make(spaces[0], &(uint64_t){ 0 });
	ASSERT_NE(NULL, functions[0].code);
}

void functions_check_first(void)
{
	functions_check(&functions[0]);
}

static bool functions_replace(uint64_t *random)
{
	struct function *function = &functions[1 + soak_pick(random, FUNCTIONS - 1)];

	functions_check(function);
	if (function->code)
		fallow_code_free(function->code);
	*function = functions_make(spaces[soak_pick(random, ARRAY_SIZE(spaces))], random);
	functions_check(function);
	return function->code;
}

/* One in eight is kept through a collection. */
static void functions_collect_some(struct fallow_thread *thread, struct fallow_code_space *space,
				   uint64_t *random)
{
	struct function kept[8] = { 0 };

	for (size_t i = 0; i < 8 * ARRAY_SIZE(kept); i++) {
		const struct function function = functions_make(space, random);
		void *object = function.code ?
				       fallow_allocate_code(thread, table_classes[TABLE_TEXT], 8,
							    function.code, 0) :
				       NULL;

		if (object && i % 8 == 0 && fallow_handle(thread, (fallow_value)object).word)
			kept[i / 8] = function;
	}
	fallow_collect(thread, FALLOW_COLLECT_OLD);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		functions_check(&kept[i]);
}

static bool functions_use_a_heap(uint64_t *random)
{
	const struct fallow_code_options options = { .size = sizeof(options),
						     .mode = FALLOW_CODE_MPROTECT };
	struct fallow_heap *heap;
	struct fallow_thread *thread = table_open_heap((struct fallow_heap_options){ 0 }, &heap);
	struct fallow_code_space *space =
		thread ? fallow_heap_code_space(thread, &options, NULL) : NULL;

	if (space)
		functions_collect_some(thread, space, random);
	if (thread)
		table_close_heap(thread, heap);
	return space;
}

void functions_work(struct worker *worker)
{
	uint64_t *const random = &worker->random;

	while (soak_step(worker, soak_pick(random, 500) ? functions_replace(random) :
							  functions_use_a_heap(random)))
		continue;
}
