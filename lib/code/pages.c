/* SPDX-License-Identifier: MIT */
/*
 * In key and dual mode all free space in resident pages is traps, and the last few pages to be
 * emptied stay resident. In mprotect mode a page goes back to the kernel as soon as it is empty, and
 * holes in other pages get their traps at the next toggle.
 */
#include "code/pages.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/geometry.h"
#include "code/key.h"
#include "code/machine.h"
#include "code/toggle.h"

enum page_flag {
	PAGE_PRESENT = 1,
	PAGE_COMMITTED = 2,
	PAGE_QUEUED = 4, /* in the space's @idle queue, though it may have been committed again */
};

static uint8_t *pages_flags(const struct fallow_code_space *space, const char *page)
{
	ASSERT(span_contains(space->area.span, page));
	return &space->pages[(size_t)(page - space->area.span.start) / geometry_page()];
}

bool pages_is_present(const struct fallow_code_space *space, const char *page)
{
	return *pages_flags(space, page) & PAGE_PRESENT;
}

static void pages_fill(const struct fallow_code_space *space, struct span span)
{
	machine_fill_with_traps(area_writable(&space->area, span));
	machine_flush(span);
}

int pages_commit(struct fallow_code_space *space, struct span code, struct fallow_error *error)
{
	const struct span pages = span_around(code, geometry_page());
	size_t more = 0;
	int result;

	space_assert_locked(space);
	for_each_page(page, pages)
		more += *pages_flags(space, page) & PAGE_COMMITTED ? 0 : geometry_page();
	if (!more)
		return 0;
	if (space->stats.committed_bytes + more > space->stats.limit_bytes)
		return error_set(error, -ENOMEM,
				 "no room in the code space for %zu bytes: its limit is %zu bytes",
				 code.size, (size_t)space->stats.limit_bytes);
	result = area_open(&space->area, span_end(pages));
	if (result)
		return area_report_failure(error, result, "extend the code space");
	space->stats.committed_bytes += more;
	for_each_page(page, pages) {
		uint8_t *flags = pages_flags(space, page);

		if (!(*flags & PAGE_PRESENT) && space->area.mode != FALLOW_CODE_MPROTECT)
			pages_fill(space, (struct span){ page, geometry_page() });
		*flags |= PAGE_PRESENT | PAGE_COMMITTED;
	}
	return 0;
}

/* Pages that the kernel will not take must not keep their code. */
static void pages_return(struct fallow_code_space *space, struct span pages)
{
	for_each_page(page, pages)
		*pages_flags(space, page) &= PAGE_QUEUED;
	if (!area_return(&space->area, pages))
		return;
	if (space->area.mode == FALLOW_CODE_MPROTECT)
		toggle_wipe(space, pages);
	else
		pages_fill(space, pages);
}

static void pages_keep_idle(struct fallow_code_space *space, char *page)
{
	char **oldest = &space->idle[space->next_idle];

	if (*pages_flags(space, page) & PAGE_QUEUED)
		return;
	*pages_flags(space, page) |= PAGE_QUEUED;
	if (*oldest && (*pages_flags(space, *oldest) &= (uint8_t)~PAGE_QUEUED) == PAGE_PRESENT)
		pages_return(space, (struct span){ *oldest, geometry_page() });
	*oldest = page;
	space->next_idle = (space->next_idle + 1) % SPACE_IDLE_PAGES;
}

static void pages_clear(struct fallow_code_space *space, struct span freed, struct span emptied)
{
	if (emptied.size <= SPACE_IDLE_PAGES * geometry_page()) {
		pages_fill(space, freed);
		for_each_page(page, emptied)
			pages_keep_idle(space, page);
		return;
	}
	pages_fill(space, span_between(freed.start, emptied.start));
	pages_fill(space, span_between(span_end(emptied), span_end(freed)));
	pages_return(space, emptied);
}

void pages_release(struct fallow_code_space *space, struct span freed, struct span hole)
{
	const struct span emptied = span_common(span_around(freed, geometry_page()),
						span_inside(hole, geometry_page()));
	size_t committed = 0;

	space_assert_locked(space);
	for_each_page(page, emptied) {
		committed += *pages_flags(space, page) & PAGE_COMMITTED ? geometry_page() : 0;
		*pages_flags(space, page) &= (uint8_t)~PAGE_COMMITTED;
	}
	ASSERT(committed <= space->stats.committed_bytes);
	space->stats.committed_bytes -= committed;
	if (space->area.mode == FALLOW_CODE_MPROTECT) {
		if (committed)
			pages_return(space, emptied);
	} else if (space->area.mode == FALLOW_CODE_KEY) {
		key_unlock();
		pages_clear(space, freed, emptied);
		key_lock();
	} else {
		pages_clear(space, freed, emptied);
	}
}

void pages_copy(const struct fallow_code_space *space, const struct area *to)
{
	if (to->mode == FALLOW_CODE_KEY)
		key_unlock();
	for_each_page(page, space->area.span) {
		const struct span copy = { to->span.start + (page - space->area.span.start),
					   geometry_page() };

		if (!(*pages_flags(space, page) & PAGE_PRESENT))
			continue;
		memcpy(area_writable(to, copy).start, page, copy.size);
		machine_flush(copy);
	}
	if (to->mode == FALLOW_CODE_KEY)
		key_lock();
}
