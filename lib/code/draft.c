/* SPDX-License-Identifier: MIT */
/*
 * A draft is either a change to pages that hold code, or a run: fresh pages from which a scope cuts
 * one blob after another. A run has no hole until it is published, so no other scope can write there.
 */
#include "code/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "code/insert.h"
#include "code/machine.h"
#include "code/pages.h"
#include "code/toggle.h"

#define RUN_SIZE (64 * KIB)

struct draft {
	struct list link;
	struct span target; /* for a run, the part that blobs have been cut from */
	struct blob *rest;  /* what is left of a run, or NULL */
	size_t capacity;
	bool is_run;
	_Alignas(max_align_t) char bytes[];
};

static struct draft *draft_of(struct list *link)
{
	return container_of(link, struct draft, link);
}

static struct draft *draft_create(size_t capacity)
{
	struct draft *draft =
		inject_failure(INJECT_MALLOC) ? NULL : malloc(sizeof(*draft) + capacity);

	if (draft)
		*draft = (struct draft){ .capacity = capacity };
	return draft;
}

char *draft_add_change(struct fallow_code_scope *scope, struct span target)
{
	struct draft *draft = draft_create(target.size);

	if (!draft)
		return NULL;
	draft->target = target;
	machine_fill_with_traps((struct span){ draft->bytes, target.size });
	list_push_back(&scope->drafts, &draft->link);
	return draft->bytes;
}

char *draft_find(const struct fallow_code_scope *scope, const char *address)
{
	for (struct list *link = scope->drafts.previous; link != &scope->drafts;
	     link = link->previous) {
		struct draft *draft = draft_of(link);

		if (span_contains(draft->target, address))
			return draft->bytes + (address - draft->target.start);
	}
	return NULL;
}

static void draft_dispose(struct fallow_code_scope *scope, struct draft *draft)
{
	struct fallow_code_space *space = scope->space;

	space_assert_locked(space);
	list_remove(&draft->link);
	if (draft->rest && !space->loss) {
		const struct span rest = blob_span(draft->rest);

		pages_release(space, rest, holes_add(&space->holes, draft->rest));
	}
	if (draft == scope->run)
		scope->run = NULL;
	if (draft->is_run && draft->capacity == RUN_SIZE && !scope->spare_run)
		scope->spare_run = draft;
	else
		free(draft);
}

void draft_drop_change(struct fallow_code_scope *scope)
{
	ASSERT(!list_is_empty(&scope->drafts) && !draft_of(scope->drafts.previous)->is_run);
	draft_dispose(scope, draft_of(scope->drafts.previous));
}

static struct draft *draft_start_run(struct fallow_code_scope *scope, size_t size,
				     struct fallow_error *error)
{
	struct holes *holes = &scope->space->holes;
	struct blob *hole = holes_find(holes, HOLE_PAGES, size);
	const size_t capacity = size_max(align_up(size, geometry_page()), RUN_SIZE);
	struct draft *run = capacity == RUN_SIZE ? scope->spare_run : NULL;
	struct span pages;

	if (!hole) {
		space_report_full(scope->space, size, error);
		return NULL;
	}
	if (run) {
		scope->spare_run = NULL;
	} else if (!(run = draft_create(capacity))) {
		error_set(error, -ENOMEM, "no memory for a draft of %zu bytes of code", size);
		return NULL;
	}
	pages = span_inside(blob_span(hole), geometry_page());
	pages.size = size_min(pages.size, capacity);
	run->target = (struct span){ pages.start, 0 };
	run->rest = holes_take(holes, hole, pages, BLOB_RUN);
	run->is_run = true;
	list_push_back(&scope->drafts, &run->link);
	scope->run = run;
	return run;
}

struct blob *draft_reserve(struct fallow_code_scope *scope, size_t size, struct fallow_error *error)
{
	struct blobs *blobs = &scope->space->blobs;
	struct draft *run = scope->run;
	struct span rest;
	int result;

	space_assert_locked(scope->space);
	if ((!run || !run->rest || blob_span(run->rest).size < size) &&
	    !(run = draft_start_run(scope, size, error)))
		return NULL;
	rest = blob_span(run->rest);
	result = blobs_stock(blobs, scope->space) ?
			 pages_commit(scope->space, (struct span){ rest.start, size }, error) :
			 error_set(error, -ENOMEM, "no memory for a code space's tables");
	if (result && !run->target.size)
		draft_dispose(scope, run);
	if (result)
		return NULL;
	ASSERT(run->target.size + size <= run->capacity);
	machine_fill_with_traps((struct span){ run->bytes + run->target.size, size });
	run->target.size += size;
	if (rest.size > size) {
		blobs_resize(blobs, run->rest, span_between(rest.start + size, span_end(rest)));
	} else {
		blobs_drop(blobs, run->rest);
		run->rest = NULL;
	}
	return blobs_take(blobs, (struct span){ rest.start, size }, BLOB_RESERVED);
}

/* Applies the changes from *@link on whose pages adjoin, in one toggle. Moves *@link past them. */
static int draft_apply_changes(const struct fallow_code_scope *scope, struct list **link)
{
	struct span pages = span_around(draft_of(*link)->target, geometry_page());
	struct list *end = *link;
	int result;

	for (; end != &scope->drafts && !draft_of(end)->is_run; end = end->next) {
		const struct span more = span_around(draft_of(end)->target, geometry_page());

		if (!span_overlaps(span_widen(pages, 1), more))
			break;
		pages = span_hull(pages, more);
	}
	result = toggle_open(scope->space, pages);
	if (result)
		return result;
	for (; *link != end; *link = (*link)->next) {
		const struct draft *draft = draft_of(*link);

		memcpy(draft->target.start, draft->bytes, draft->target.size);
		machine_flush(draft->target);
	}
	toggle_close(pages);
	return 0;
}

int drafts_apply(const struct fallow_code_scope *scope)
{
	struct inserter inserter = { 0 };
	int result = 0;

	for (struct list *link = scope->drafts.next; !result && link != &scope->drafts;) {
		struct draft *draft = draft_of(link);

		if (!draft->is_run && scope->is_quiescent) {
			result = draft_apply_changes(scope, &link);
			continue;
		}
		result = draft->is_run ?
				 toggle_supply(scope->space, draft->target, draft->bytes) :
				 insert_code(&inserter, scope->space, draft->target, draft->bytes);
		link = link->next;
	}
	insert_finish(&inserter);
	return result;
}

void drafts_clear(struct fallow_code_scope *scope)
{
	for (struct list *link = scope->drafts.next; link != &scope->drafts;) {
		struct draft *draft = draft_of(link);

		link = link->next;
		draft_dispose(scope, draft);
	}
}
