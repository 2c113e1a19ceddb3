// SPDX-License-Identifier: MIT
/* The reference benchmarks on Fallow. Nothing here is a safepoint, so the object stays put. */
#include <fallow/refs.h>

#include "loop.h"
#include "tools/bench/support/workload.h"

struct state {
	struct fallow_thread *thread;
	fallow_value object;
};

static const enum fallow_ref_kind kinds[] = {
	[LOOP_HANDLE] = FALLOW_REF_HANDLE,
	[LOOP_LOCAL] = FALLOW_REF_LOCAL,
	[LOOP_GLOBAL] = FALLOW_REF_GLOBAL,
	[LOOP_WEAK] = FALLOW_REF_WEAK,
};

static size_t refs_add_remove(void *data, enum loop_kind kind, size_t count)
{
	struct state state = *(struct state *)data;
	enum fallow_ref_kind ref_kind = kinds[kind];
	size_t right = 0;

	while (count--) {
		struct fallow_ref ref = fallow_ref_add(state.thread, ref_kind, state.object);

		LOOP_OBSCURE(ref.word);
		right += ref.word != 0;
		fallow_ref_delete(state.thread, ref);
	}
	return right;
}

static size_t refs_decode(void *data, enum loop_kind kind, size_t count)
{
	struct state state = *(struct state *)data;
	struct fallow_scope scope = fallow_scope_open(state.thread);
	struct fallow_ref ref = fallow_ref_add(state.thread, kinds[kind], state.object);
	size_t right = 0;

	while (count--) {
		LOOP_OBSCURE(ref.word);
		right += fallow_decode(state.thread, ref) == state.object;
	}
	if (kind != LOOP_HANDLE)
		fallow_ref_delete(state.thread, ref);
	fallow_scope_close(state.thread, scope);
	return right;
}

int main(int argc, char **argv)
{
	static const struct loop_subject subject = { refs_add_remove, refs_decode };
	static const struct fallow_class_options description = {
		.size = sizeof(description),
		.name = "object",
		.fixed_size = 16,
	};
	struct fallow_error error;
	struct fallow_class *type;
	struct fallow_heap *heap;
	struct state state;

	workload_expect_arguments(argc, 2, "BENCHMARK COUNT");
	type = fallow_class_create(&description, &error);
	heap = type ? fallow_heap_create(NULL, &error) : NULL;
	state.thread = heap ? fallow_attach(heap, &error) : NULL;
	if (!state.thread)
		workload_fail("%s", error.message);
	state.object = (fallow_value)workload_allocated(fallow_allocate(state.thread, type),
							description.fixed_size);
	loop_run(&subject, &state, argv[1], argv[2]);

	fallow_detach(state.thread);
	fallow_heap_destroy(heap);
	fallow_class_destroy(type);
	return 0;
}
