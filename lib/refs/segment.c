/* SPDX-License-Identifier: MIT */
/* Makes and frees segments, and explains a bad reference. */
#include "refs/segment.h"

#include <string.h>

#include <fallow/malloc.h>

#include "base/kernel/inject.h"
#include "base/message.h"

bool ref_segments_are_at_limit(const struct ref_segment *last)
{
	return last && last->first_index + REF_SEGMENT_ENTRIES >= FALLOW_REFS_MAX;
}

struct ref_segment *ref_segment_create(uintptr_t key, struct ref_segment *previous)
{
	struct ref_segment *segment;

	ASSERT(!previous || (previous->key == key && !previous->next));
	if (ref_segments_are_at_limit(previous) || inject_failure(INJECT_MALLOC))
		return NULL;
	/* The C library's aligned_alloc() would leave a gap of nearly a segment beside each. */
	segment = fallow_aligned_alloc(REF_SEGMENT_SIZE, REF_SEGMENT_SIZE);
	if (!segment)
		return NULL;
	*segment = (struct ref_segment){ .key = key, .previous = previous };
	if (previous) {
		segment->first_index = previous->first_index + REF_SEGMENT_ENTRIES;
		previous->next = segment;
	}
	return segment;
}

void ref_segments_destroy(struct ref_segment *segment)
{
	while (segment) {
		struct ref_segment *next = segment->next;

		/* A reference that outlives its table must fail its check, even in a later table here. */
		explicit_bzero(segment, sizeof(*segment));
		fallow_free(segment);
		segment = next;
	}
}

const char *ref_kind_name(enum fallow_ref_kind kind)
{
	static const char names[][24] = {
		[FALLOW_REF_HANDLE] = "handle",
		[FALLOW_REF_LOCAL] = "local reference",
		[FALLOW_REF_GLOBAL] = "global reference",
		[FALLOW_REF_WEAK] = "weak reference",
	};

	return names[kind];
}

static const char *ref_explain(struct fallow_ref ref, uintptr_t key)
{
	const enum fallow_ref_kind kind = fallow_ref_kind_of(ref);
	const struct fallow_ref_entry *entry = ref_entry(ref);

	if (!ref_segment_of(entry)->key)
		return "stale: its heap or context has been destroyed";
	if (ref_segment_of(entry)->key != key)
		return kind >= FALLOW_REF_GLOBAL ?
			       "foreign: it belongs to another heap" :
			       "foreign: it belongs to another thread or context";
	if (ref_check(entry) == REF_OUT_OF_SCOPE)
		return kind == FALLOW_REF_HANDLE ? "stale: its scope has closed" :
						   "stale: its frame has been popped";
	if (ref_check(entry) < REF_VACANCY_COUNT)
		return "deleted";
	return "stale: it has ended, and its entry is now another's";
}

void ref_abort(struct fallow_ref ref, uintptr_t key)
{
	message_abort("%s %#lx is %s", ref_kind_name(fallow_ref_kind_of(ref)), ref.word,
		      ref_explain(ref, key));
}
