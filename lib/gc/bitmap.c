/* SPDX-License-Identifier: MIT */
/* Runs of bits. */
#include "gc/bitmap.h"

#include <string.h>

_Static_assert(GC_LINE_SIZE == 32 * WORD, "a line is half a word of bits");

static ALWAYS_INLINE void gc_bitmap_change_word(uint64_t *word, uint64_t bits, bool value)
{
	if (value)
		__atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
	else
		__atomic_fetch_and(word, ~bits, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE void gc_bitmap_change(enum gc_bitmap bitmap, struct span span, bool value)
{
	uint64_t *word = gc_bitmap_of(bitmap, span.start);
	uint64_t bits = ~UINT64_C(0) << gc_bitmap_bit(span.start);
	size_t end = gc_bitmap_bit(span.start) + span.size / WORD;

	ASSERT((uintptr_t)span.start % GC_BLOCK_SIZE + span.size <= GC_BLOCK_SIZE);
	for (; end >= 64; end -= 64, word++, bits = ~UINT64_C(0)) {
		if (~bits)
			gc_bitmap_change_word(word, bits, value);
		else
			__atomic_store_n(word, value ? bits : 0, __ATOMIC_RELAXED);
	}
	if (end)
		gc_bitmap_change_word(word, bits & ((UINT64_C(1) << end) - 1), value);
}

void gc_bitmap_set(enum gc_bitmap bitmap, struct span span)
{
	gc_bitmap_change(bitmap, span, true);
}

void gc_bitmap_clear(enum gc_bitmap bitmap, struct span span)
{
	gc_bitmap_change(bitmap, span, false);
}

char *gc_bitmap_find(enum gc_bitmap bitmap, struct span span, bool value)
{
	const uint64_t flip = value ? 0 : ~UINT64_C(0);
	char *const end = span_end(span);
	char *at = address_down(span.start, 64 * WORD);
	const uint64_t *word;
	uint64_t bits;

	if (!span.size)
		return end;
	word = gc_bitmap_of(bitmap, span.start);
	bits = __atomic_load_n(word, __ATOMIC_RELAXED) ^ flip;
	for (bits &= ~UINT64_C(0) << gc_bitmap_bit(span.start); !bits;
	     bits = __atomic_load_n(++word, __ATOMIC_RELAXED) ^ flip) {
		at += 64 * WORD;
		if (at >= end)
			return end;
	}
	at += (size_t)__builtin_ctzl(bits) * WORD;
	return at < end ? at : end;
}

struct span gc_bitmap_find_hole(struct span span)
{
	char *const start = gc_bitmap_find(GC_ALLOCATED, span, false);

	return span_between(
		start, gc_bitmap_find(GC_ALLOCATED, span_between(start, span_end(span)), true));
}

/* A page of marks that nothing has written is only read, and so takes no memory. */
bool gc_bitmap_adopt_marks(const struct gc_block *block)
{
	const struct span covered = block->span;
	const size_t size = GC_BITMAP_WORDS * sizeof(uint64_t);
	uint64_t *allocated = gc_bitmap_of(GC_ALLOCATED, covered.start);
	uint64_t *marks = gc_bitmap_of(GC_MARKED, covered.start);

	ASSERT(*gc_role_of(covered.start) == GC_ROLE_MARK && !block->is_huge);
	if (gc_bitmap_find(GC_MARKED, covered, true) != span_end(covered)) {
		memcpy(allocated, marks, size);
		memset(marks, 0, size);
		return true;
	}
	if (*gc_generation_of(covered.start) != GC_YOUNG)
		memset(allocated, 0, size);
	return false;
}

void gc_bitmap_keep_marked(const struct gc_block *block)
{
	uint64_t *restrict allocated = gc_bitmap_of(GC_ALLOCATED, block->span.start);
	uint64_t *restrict marks = gc_bitmap_of(GC_MARKED, block->span.start);

	ASSERT(!block->is_huge);
	for (size_t i = 0; i < GC_BITMAP_WORDS; i++)
		allocated[i] &= marks[i];
	memset(marks, 0, GC_BITMAP_WORDS * sizeof(uint64_t));
}

void gc_bitmap_wipe(enum gc_bitmap bitmap, const struct gc_block *block)
{
	for (char *at = block->span.start; at < span_end(block->span); at += GC_BLOCK_SIZE) {
		const struct span part = { at, GC_BLOCK_SIZE };

		if (gc_bitmap_find(bitmap, part, true) != span_end(part))
			memset(gc_bitmap_of(bitmap, at), 0, GC_BITMAP_WORDS * sizeof(uint64_t));
	}
}

/* Most words are all ones or all zeros, and counting the others is slow without an instruction for it. */
struct gc_occupancy gc_bitmap_count(const struct gc_block *block)
{
	const uint64_t *words = gc_bitmap_of(GC_ALLOCATED, block->span.start);
	size_t allocated = 0, lines = 0;

	ASSERT(!block->is_huge);
	for (size_t i = 0; i < GC_BITMAP_WORDS; i++) {
		if (!words[i]) {
			lines += 2;
		} else if (!~words[i]) {
			allocated += 64;
		} else {
			allocated += bits_count(words[i]);
			lines += !(uint32_t)words[i] || !(words[i] >> 32);
		}
	}
	return (struct gc_occupancy){ allocated * WORD, lines * GC_LINE_SIZE };
}
