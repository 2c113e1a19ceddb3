/* SPDX-License-Identifier: MIT */
/*
 * Reads each page before writing it. Reading an untouched page costs a fault but no memory, and a
 * used page nearly always shows a set bit in its first bytes.
 */
#include "region/sparse.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "region/adoption.h"

/* From this many pages, asking the kernel which are resident costs less than faulting on them. */
#define ASK_PAGES_MIN 65
#define ASK_PAGES_MAX 512

/* A shorter run is read instead. That maps the page of zeros, so the next read costs no fault. */
#define DISCARD_PAGES_MIN 32

/* The part of @span that lies in its first page. */
static struct span sparse_first_page(struct span span)
{
	return span_common(span,
			   span_between(span.start, address_up(span.start + 1, geometry_page())));
}

bool sparse_is_zero(struct span span)
{
	static const char zeros[CACHE_LINE];
	const size_t head = size_min(span.size, sizeof(zeros));

	return !span.start[0] && !memcmp(span.start, zeros, head) &&
	       !memcmp(span.start, span.start + head, span.size - head);
}

/* Takes from the front of @rest the pages that hold only zeros, or those that do not. */
static struct span sparse_take_run(struct span *rest, bool zero)
{
	char *const start = rest->start;

	while (rest->size && sparse_is_zero(sparse_first_page(*rest)) == zero)
		*rest = span_between(span_end(sparse_first_page(*rest)), span_end(*rest));
	return span_between(start, rest->start);
}

static void sparse_clear_by_reading(struct span rest)
{
	while (rest.size) {
		const struct span used = sparse_take_run(&rest, false);

		memset(used.start, 0, used.size);
		sparse_take_run(&rest, true);
	}
}

/* Sets the low bit of each resident page's byte in @resident. False if the kernel will not say. */
static bool sparse_ask(struct span pages, unsigned char *resident)
{
	bool is_known;

	if (!seccomp_begin_calls())
		return false;
	/* The seccomp filters of system services kill a process for this call. */
	is_known =
		!seccomp_is_active() && !sys_call(SYS_mincore, pages.start, pages.size, resident);
	seccomp_end_calls();
	return is_known;
}

bool sparse_page_is_resident(char *page)
{
	unsigned char resident;

	return sparse_ask((struct span){ page, geometry_page() }, &resident) && (resident & 1);
}

/* A page that is not resident may be in swap, so it is discarded. */
static bool sparse_clear_by_asking(struct span pages)
{
	const size_t page = geometry_page(), count = pages.size / page;
	unsigned char resident[ASK_PAGES_MAX];

	ASSERT(count <= ASK_PAGES_MAX);
	if (!sparse_ask(pages, resident))
		return false;
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct span run;

		while (end < count && !((resident[end] ^ resident[first]) & 1))
			end++;
		run = (struct span){ pages.start + first * page, (end - first) * page };
		if ((resident[first] & 1) || end - first < DISCARD_PAGES_MIN ||
		    adoption_discard(run))
			sparse_clear_by_reading(run);
	}
	return true;
}

void sparse_clear(struct span rest)
{
	while (rest.size) {
		const struct span used = sparse_take_run(&rest, false);
		struct span pages = span_inside(rest, geometry_page());

		memset(used.start, 0, used.size);
		pages.size = size_min(pages.size, ASK_PAGES_MAX * geometry_page());
		if (pages.size < ASK_PAGES_MIN * geometry_page() || !sparse_clear_by_asking(pages))
			break;
		/* Between the used run and these pages lie only the zeros that ended the run. */
		rest = span_between(span_end(pages), span_end(rest));
	}
	sparse_clear_by_reading(rest);
}

void sparse_copy(char *to, struct span from)
{
	ASSERT(to <= from.start || to >= span_end(from));
	for (struct span rest = from; rest.size;) {
		const struct span used = sparse_take_run(&rest, false);
		struct span zeros;

		memmove(to + (used.start - from.start), used.start, used.size);
		zeros = sparse_take_run(&rest, true);
		sparse_clear((struct span){ to + (zeros.start - from.start), zeros.size });
	}
}
