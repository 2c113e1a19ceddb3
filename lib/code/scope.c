/* SPDX-License-Identifier: MIT */
/* Finds room for new blobs, and publishes them when their scope ends. */
#include "code/scope.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "code/draft.h"
#include "code/key.h"
#include "code/machine.h"
#include "code/pages.h"
#include "code/perf.h"

/* A larger blob shares no page, so all of it goes back to the kernel when it is freed. */
#define HUGE_SIZE (128 * KIB)
#define NAME_MAX_KEPT 1023

void scope_require_own(const struct fallow_code_scope *scope, const char *function)
{
	if (unlikely(!scope->is_open || scope->thread != __builtin_thread_pointer()))
		message_abort("%s: the scope has ended, or is another thread's", function);
}

static struct fallow_code_scope *scope_create(struct fallow_code_space *space)
{
	struct fallow_code_scope *scope =
		inject_failure(INJECT_MALLOC) ? NULL : calloc(1, sizeof(*scope));

	if (!scope)
		return NULL;
	scope->space = space;
	list_init(&scope->link);
	list_init(&scope->blobs);
	list_init(&scope->drafts);
	return scope;
}

void scopes_destroy(struct fallow_code_space *space)
{
	space_assert_locked(space);
	list_for_each(scope, &space->open_scopes, struct fallow_code_scope, link) {
		if (scope->generation == fork_generation() ||
		    scope->thread == __builtin_thread_pointer())
			message_abort("a code space is being destroyed while a scope is open");
		drafts_clear(scope);
	}
	list_append_all(&space->spare_scopes, &space->open_scopes);
	list_for_each(scope, &space->spare_scopes, struct fallow_code_scope, link) {
		free(scope->spare_run);
		free(scope);
	}
}

struct fallow_code_scope *fallow_code_begin(struct fallow_code_space *space, unsigned int flags,
					    struct fallow_error *error)
{
	struct fallow_code_scope *scope = NULL;

	if (flags & ~(unsigned int)FALLOW_CODE_QUIESCENT) {
		error_set(error, -EINVAL, "the scope flags %#x are not known", flags);
		return NULL;
	}
	space_lock(space);
	if (space->loss)
		space_report_loss(space, error);
	else if (!list_is_empty(&space->spare_scopes))
		scope = container_of(space->spare_scopes.next, struct fallow_code_scope, link);
	else if (!(scope = scope_create(space)))
		error_set(error, -ENOMEM, "no memory for a scope");
	if (scope) {
		list_remove(&scope->link);
		list_push_front(&space->open_scopes, &scope->link);
		scope->thread = __builtin_thread_pointer();
		scope->generation = fork_generation();
	}
	space_unlock(space);
	if (!scope)
		return NULL;
	scope->is_open = true;
	scope->is_quiescent = flags & FALLOW_CODE_QUIESCENT;
	scope->has_patched = false;
	if (space->area.mode == FALLOW_CODE_KEY)
		key_unlock();
	return scope;
}

static struct blob *scope_take(struct fallow_code_scope *scope, struct blob *hole, size_t size,
			       struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	const bool is_drafted = space->area.mode == FALLOW_CODE_MPROTECT;
	const struct span part = { address_up(blob_span(hole).start,
					      size > HUGE_SIZE ? geometry_page() : GRANULE),
				   size };

	if (is_drafted && !draft_add_change(scope, part)) {
		error_set(error, -ENOMEM, "no memory for a draft of %zu bytes of code", size);
		return NULL;
	}
	if (!pages_commit(space, part, error))
		return holes_take(&space->holes, hole, part, BLOB_RESERVED);
	if (is_drafted)
		draft_drop_change(scope);
	return NULL;
}

/* A hole that begins with room for @size bytes on a page that holds other code, or NULL. */
static struct blob *scope_find_gap(const struct fallow_code_space *space, size_t size)
{
	struct blob *hole = holes_find(&space->holes, HOLE_GAP, size);
	char *start;

	if (hole || space->area.mode != FALLOW_CODE_MPROTECT)
		return hole;
	hole = holes_find(&space->holes, HOLE_PAGES, size);
	start = hole ? blob_span(hole).start : NULL;
	return span_between(start, address_up(start, geometry_page())).size >= size ? hole : NULL;
}

static struct blob *scope_find_room(struct fallow_code_scope *scope, size_t size,
				    struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	const bool is_drafted = space->area.mode == FALLOW_CODE_MPROTECT;
	struct blob *hole = NULL, *blob;

	space_assert_locked(space);
	if (space->loss) {
		space_report_loss(space, error);
		return NULL;
	}
	if (!blobs_stock(&space->blobs, space)) {
		error_set(error, -ENOMEM, "no memory for a code space's tables");
		return NULL;
	}
	/* Each blob in a gap takes a system call, so a batch soon goes on in fresh pages. */
	if (size <= HUGE_SIZE && (!is_drafted || scope->is_quiescent || !scope->run))
		hole = scope_find_gap(space, size);
	if (!hole && is_drafted) {
		/* A huge blob starts a run of its own. */
		if (size > HUGE_SIZE)
			scope->run = NULL;
		blob = draft_reserve(scope, size, error);
		hole = !blob && size <= HUGE_SIZE ? scope_find_gap(space, size) : NULL;
		if (!hole)
			return blob;
	}
	if (!hole)
		hole = holes_find(&space->holes, HOLE_PAGES, size);
	if (hole)
		return scope_take(scope, hole, size, error);
	space_report_full(space, size, error);
	return NULL;
}

struct fallow_code *scope_reserve(struct fallow_code_scope *scope, size_t size, const char *name,
				  struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	struct blob *blob;
	char *copy = NULL;

	scope_require_own(scope, "fallow_code_reserve");
	if (!size || size > space->stats.range_bytes) {
		error_set(error, size ? -ENOMEM : -EINVAL,
			  "a block must be from 1 byte to the code space's range, not %zu bytes",
			  size);
		return NULL;
	}
	if (name && !(copy = strndup(name, NAME_MAX_KEPT))) {
		error_set(error, -ENOMEM, "no memory for a block's name");
		return NULL;
	}
	space_lock(space);
	blob = scope_find_room(scope, align_up(size, size > HUGE_SIZE ? geometry_page() : GRANULE),
			       error);
	if (blob) {
		__atomic_store_n(&blob->public.size, size, __ATOMIC_RELAXED);
		blob->public.name = copy;
		blob->public.owner = NULL;
		list_push_back(&scope->blobs, &blob->link);
		space->stats.used_bytes += blob_span(blob).size;
		space->stats.allocated_bytes += blob_span(blob).size;
		space->stats.blocks++;
	}
	space_unlock(space);
	if (blob)
		return &blob->public;
	free(copy);
	relaxed_store(&space->was_full, true);
	return NULL;
}

static char *scope_writable(const struct fallow_code_scope *scope, const struct blob *blob)
{
	const struct area *area = &scope->space->area;

	return area->mode == FALLOW_CODE_MPROTECT ? draft_find(scope, blob->public.start) :
						    area_writable(area, blob_span(blob)).start;
}

void *fallow_code_writable(struct fallow_code_scope *scope, const struct fallow_code *code)
{
	const struct blob *blob = blob_of(code);
	char *bytes = NULL;

	scope_require_own(scope, __func__);
	if (blob->space == scope->space && relaxed_load(&blob->state) == BLOB_RESERVED)
		bytes = scope_writable(scope, blob);
	if (!bytes)
		message_abort("%s: the code at %p is not new in this scope", __func__, code->start);
	return bytes;
}

static int scope_write_out(const struct fallow_code_scope *scope)
{
	if (scope->space->area.mode != FALLOW_CODE_MPROTECT)
		return 0;
	list_for_each(blob, &scope->blobs, const struct blob, link) {
		if (relaxed_load(&blob->state) == BLOB_ABANDONED)
			machine_fill_with_traps(
				(struct span){ scope_writable(scope, blob), blob_span(blob).size });
	}
	return drafts_apply(scope);
}

void scope_free_blob(struct blob *blob)
{
	struct fallow_code_space *space = blob->space;
	const struct span freed = blob_span(blob);

	space_assert_locked(space);
	if (space->loss) {
		relaxed_store(&blob->state, BLOB_SPARE);
		return;
	}
	space->stats.used_bytes -= freed.size;
	space->stats.blocks--;
	/* Most blobs have no name, and calling free() would add a few percent to an install. */
	if (blob->public.name)
		free((char *)blob->public.name);
	blob->public.name = NULL;
	pages_release(space, freed, holes_add(&space->holes, blob));
}

void fallow_code_free(struct fallow_code *code)
{
	struct blob *blob;

	if (!code)
		return;
	blob = blob_of(code);
	space_lock(blob->space);
	switch (relaxed_load(&blob->state)) {
	case BLOB_RESERVED:
		relaxed_store(&blob->state, BLOB_ABANDONED);
		break;
	case BLOB_FAILED:
	case BLOB_PUBLISHED:
		scope_free_blob(blob);
		break;
	case BLOB_OWNED:
		message_abort("fallow_code_free: the code at %p belongs to an object", code->start);
	default:
		message_abort("fallow_code_free: the block %p has been freed already",
			      (void *)code);
	}
	space_unlock(blob->space);
}

/* @state is BLOB_PUBLISHED, or BLOB_FAILED. A blob that was freed in the scope gets neither. */
static void scope_publish(struct blob *blob, enum blob_state state)
{
	ASSERT(blob->state == BLOB_RESERVED || blob->state == BLOB_ABANDONED);
	if (relaxed_load(&blob->state) == BLOB_ABANDONED) {
		scope_free_blob(blob);
		return;
	}
	if (state == BLOB_PUBLISHED) {
		machine_flush(blob_span(blob));
		perf_announce(&blob->public);
	}
	/* Pairs with the acquire in blob_is_published(). */
	atomic_store_explicit(&blob->state, state, memory_order_release);
}

int fallow_code_end(struct fallow_code_scope *scope, struct fallow_error *error)
{
	struct fallow_code_space *space = scope->space;
	const bool has_written = scope->has_patched || !list_is_empty(&scope->blobs);
	int result;

	scope_require_own(scope, __func__);
	space_lock(space);
	result = space->loss ? space_report_loss(space, error) : scope_write_out(scope);
	if (result && !space->loss)
		area_report_failure(error, result, "publish code");
	while (!list_is_empty(&scope->blobs)) {
		struct blob *blob = blob_of_link(scope->blobs.next);

		list_remove(&blob->link);
		scope_publish(blob, result ? BLOB_FAILED : BLOB_PUBLISHED);
	}
	drafts_clear(scope);
	scope->is_open = false;
	list_remove(&scope->link);
	list_push_front(&space->spare_scopes, &scope->link);
	space_unlock(space);
	if (space->area.mode == FALLOW_CODE_KEY)
		key_lock();
	if (result || !has_written)
		return result;
	result = space_synchronise();
	return result ? area_report_failure(error, result, "synchronise cores with membarrier") : 0;
}

struct fallow_code *scope_install(struct fallow_code_space *space, const void *bytes, size_t size,
				  const char *name, struct fallow_error *error)
{
	struct fallow_code_scope *scope = fallow_code_begin(space, 0, error);
	struct fallow_code *code = scope ? scope_reserve(scope, size, name, error) : NULL;

	if (code)
		memcpy(scope_writable(scope, blob_of(code)), bytes, size);
	if (!scope || !fallow_code_end(scope, code ? error : NULL))
		return code;
	fallow_code_free(code);
	return NULL;
}
