/* SPDX-License-Identifier: MIT */
/* A deleted, stale or foreign reference is reported with its kind and the cause. */
#include "selftests/refs/support/world.h"

FIXTURE_WORLD(misuse);

/* Each makes a reference of a kind, and spoils it in one way. */
static struct fallow_ref fresh(enum fallow_ref_kind kind)
{
	return refer(kind, cell_new(1));
}

static struct fallow_ref deleted(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	fallow_ref_delete(thread, ref);
	return ref;
}

static struct fallow_ref released(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	fallow_ref_release(heap, ref);
	return ref;
}

static struct fallow_ref unwound(enum fallow_ref_kind kind)
{
	const struct fallow_scope scope = fallow_scope_open(thread);
	struct fallow_ref ref;

	ASSERT_EQ(0, fallow_frame_push(thread));
	ref = fresh(kind);
	fallow_frame_pop(thread);
	fallow_scope_close(thread, scope);
	return ref;
}

static struct fallow_ref unwound_in_one_chunk(enum fallow_ref_kind kind)
{
	fresh(kind);
	return unwound(kind);
}

static struct fallow_ref reused(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = kind == FALLOW_REF_HANDLE ? unwound(kind) : deleted(kind);

	fresh(kind);
	return ref;
}

static struct fallow_ref of_another_heap(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	world_open(false);
	return ref;
}

static struct fallow_ref of_another_context(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	fallow_context_switch(thread, fallow_context_create(thread, NULL, 0));
	return ref;
}

static struct fallow_ref of_a_destroyed_context(enum fallow_ref_kind kind)
{
	struct fallow_ref ref;

	fallow_context_switch(thread, fallow_context_create(thread, NULL, 0));
	for (size_t i = 0; i < MANY; i++)
		ref = fresh(kind);
	fallow_context_destroy(thread, fallow_context_switch(thread, NULL));
	return ref;
}

static struct fallow_ref from_before_a_detach(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	fallow_detach(thread);
	thread = fallow_attach(heap, NULL);
	return ref;
}

static struct fallow_ref of_a_destroyed_heap(enum fallow_ref_kind kind)
{
	const struct fallow_ref ref = fresh(kind);

	world_close();
	world_open(false);
	return ref;
}

#define KIND_handle FALLOW_REF_HANDLE
#define KIND_local FALLOW_REF_LOCAL
#define KIND_global FALLOW_REF_GLOBAL
#define KIND_weak FALLOW_REF_WEAK

#define USE_ABORTS(use, kind, spoil, cause, call)                                  \
	TEST_F_ABORT(misuse, use##_##kind##_##spoil##_aborts, #kind "* is " cause) \
	{                                                                          \
		const struct fallow_ref ref = spoil(KIND_##kind);                  \
                                                                                   \
		call;                                                              \
	}

#define ABORTS(kind, spoil, cause)                                              \
	USE_ABORTS(decoding, kind, spoil, cause, fallow_decode(thread, ref))    \
	USE_ABORTS(setting, kind, spoil, cause, fallow_ref_set(thread, ref, 0)) \
	USE_ABORTS(deleting, kind, spoil, cause, fallow_ref_delete(thread, ref))

#define EVEN_RELEASE_ABORTS(kind, spoil, cause) \
	ABORTS(kind, spoil, cause)              \
	USE_ABORTS(releasing, kind, spoil, cause, fallow_ref_release(heap, ref))

ABORTS(handle, unwound, "stale: its scope has closed")
ABORTS(handle, unwound_in_one_chunk, "stale: its scope has closed")
ABORTS(handle, reused, "stale: it has ended")
ABORTS(handle, of_another_heap, "foreign")
ABORTS(handle, of_another_context, "foreign: *context")
ABORTS(handle, of_a_destroyed_context, "stale: *destroyed")
ABORTS(handle, from_before_a_detach, "stale")
ABORTS(local, deleted, "deleted")
ABORTS(local, unwound, "stale: its frame has been popped")
ABORTS(local, reused, "stale: it has ended")
ABORTS(local, of_another_heap, "foreign")
ABORTS(local, of_another_context, "foreign: *context")
ABORTS(local, of_a_destroyed_context, "stale: *destroyed")
ABORTS(local, from_before_a_detach, "stale")
EVEN_RELEASE_ABORTS(global, deleted, "deleted")
EVEN_RELEASE_ABORTS(global, released, "deleted")
EVEN_RELEASE_ABORTS(global, reused, "stale: it has ended")
EVEN_RELEASE_ABORTS(global, of_another_heap, "foreign: *another heap")
EVEN_RELEASE_ABORTS(global, of_a_destroyed_heap, "stale: *destroyed")
EVEN_RELEASE_ABORTS(weak, deleted, "deleted")
EVEN_RELEASE_ABORTS(weak, released, "deleted")
EVEN_RELEASE_ABORTS(weak, reused, "stale: it has ended")
EVEN_RELEASE_ABORTS(weak, of_another_heap, "foreign: *another heap")
EVEN_RELEASE_ABORTS(weak, of_a_destroyed_heap, "stale: *destroyed")

TEST_F_ABORT(misuse, decoding_a_reference_that_was_never_made_aborts, "never made")
{
	fallow_decode(thread, (struct fallow_ref){ 0 });
}

TEST_F_ABORT(misuse, making_an_unknown_kind_aborts, "no kind of reference number 4")
{
	fallow_ref_add(thread, (enum fallow_ref_kind)(FALLOW_REF_WEAK + 1), 0);
}

TEST_F_ABORT(misuse, deleting_a_handle_aborts, "handle * cannot be deleted")
{
	deleted(FALLOW_REF_HANDLE);
}

TEST_F_ABORT(misuse, releasing_a_local_aborts, "local reference * cannot be released")
{
	released(FALLOW_REF_LOCAL);
}

TEST_F_ABORT(misuse, popping_the_first_frame_aborts, "no frame has been pushed")
{
	fallow_frame_pop(thread);
}

static void close_out_of_order(size_t handles_between)
{
	struct fallow_scope outer, inner;

	fresh(FALLOW_REF_HANDLE);
	outer = fallow_scope_open(thread);
	while (handles_between--)
		fresh(FALLOW_REF_HANDLE);
	inner = fallow_scope_open(thread);
	fallow_scope_close(thread, outer);
	fallow_scope_close(thread, inner);
}

TEST_F_ABORT(misuse, closing_scopes_out_of_order_aborts, "closed after the scope around it")
{
	close_out_of_order(1);
}

TEST_F_ABORT(misuse, closing_distant_scopes_out_of_order_aborts, "closed after the scope around")
{
	close_out_of_order(MANY);
}

TEST_F_ABORT(misuse, closing_a_scope_in_another_context_aborts, "in another context")
{
	struct fallow_scope scope;

	fresh(FALLOW_REF_HANDLE);
	scope = fallow_scope_open(thread);
	of_another_context(FALLOW_REF_HANDLE);
	fresh(FALLOW_REF_HANDLE);
	fallow_scope_close(thread, scope);
}

TEST_F_ABORT(misuse, destroying_the_current_context_aborts, "a thread is in the context")
{
	struct fallow_context *context = fallow_context_create(thread, NULL, 0);

	fallow_context_switch(thread, context);
	fallow_context_destroy(thread, context);
}

TEST_F_ABORT(misuse, entering_another_heaps_context_aborts, "belongs to another heap")
{
	struct fallow_context *context = fallow_context_create(thread, NULL, 0);

	world_open(false);
	fallow_context_switch(thread, context);
}

TEST_F_ABORT(misuse, detaching_inside_a_context_aborts, "not in its own context")
{
	of_another_context(FALLOW_REF_HANDLE);
	fallow_detach(thread);
}

TEST_HARNESS_MAIN
