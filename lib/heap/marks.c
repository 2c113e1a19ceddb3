/* SPDX-License-Identifier: MIT */
/* Runs of mark bits. */
#include "heap/marks.h"

#include <string.h>

_Static_assert(MARKS_LINE == 32 * WORD, "a line is half a word of marks");

static ALWAYS_INLINE void marks_change_word(uint64_t *word, uint64_t bits, bool set)
{
	if (set)
		__atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
	else
		__atomic_fetch_and(word, ~bits, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE void marks_change(struct span span, bool set)
{
	uint64_t *word = atlas_marks(span.start);
	uint64_t bits = ~UINT64_C(0) << marks_bit(span.start);
	size_t end = marks_bit(span.start) + span.size / WORD;

	for (; end >= 64; end -= 64, word++, bits = ~UINT64_C(0)) {
		if (~bits)
			marks_change_word(word, bits, set);
		else
			__atomic_store_n(word, set ? bits : 0, __ATOMIC_RELAXED);
	}
	if (end)
		marks_change_word(word, bits & ((UINT64_C(1) << end) - 1), set);
}

void marks_set(struct span span)
{
	marks_change(span, true);
}

void marks_clear(struct span span)
{
	marks_change(span, false);
}

char *marks_find(struct span span, bool marked)
{
	const uint64_t flip = marked ? 0 : ~UINT64_C(0);
	char *const end = span_end(span);
	char *at = address_down(span.start, 64 * WORD);
	const uint64_t *word;
	uint64_t bits;

	if (!span.size)
		return end;
	word = atlas_marks(span.start);
	for (bits = (*word ^ flip) & ~UINT64_C(0) << marks_bit(span.start); !bits;
	     bits = *++word ^ flip) {
		at += 64 * WORD;
		if (at >= end)
			return end;
	}
	at += (size_t)__builtin_ctzl(bits) * WORD;
	return at < end ? at : end;
}

/* Most words are all one way, which spares a processor without a population count the long one. */
struct marks_census marks_count(const struct tract *tract)
{
	const uint64_t *words = atlas_marks(tract->span.start);
	size_t marked = 0, lines = 0;

	for (size_t i = 0; i < TRACT_MARK_WORDS; i++) {
		if (!words[i]) {
			lines += 2;
		} else if (!~words[i]) {
			marked += 64;
		} else {
			marked += (size_t)__builtin_popcountl(words[i]);
			lines += !(uint32_t)words[i] || !(words[i] >> 32);
		}
	}
	return (struct marks_census){ marked * WORD, lines * MARKS_LINE };
}
