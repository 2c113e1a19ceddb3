// SPDX-License-Identifier: MIT
/* The floor under every reference benchmark: the same loop around one load through a pointer. */
#include "loop.h"
#include "tools/bench/support/workload.h"

static size_t pointer_load(void *object, enum loop_kind kind, size_t count)
{
	void **slot = &object;
	const void *expected = object;
	size_t right = 0;

	(void)kind;
	while (count--) {
		LOOP_OBSCURE(slot);
		right += *slot == expected;
	}
	return right;
}

int main(int argc, char **argv)
{
	static const struct loop_subject subject = { pointer_load, pointer_load };
	int object = 0;

	workload_expect_arguments(argc, 2, "BENCHMARK COUNT");
	loop_run(&subject, &object, argv[1], argv[2]);
	return 0;
}
