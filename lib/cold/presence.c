/* SPDX-License-Identifier: MIT */
/* Reads the page map, or else asks mincore(). */
#include "cold/presence.h"

#include <fcntl.h>

#include "base/files/io.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "uffd/scan.h"

static int pagemap = -EBADF;

int presence_open(void)
{
	pagemap = io_open("/proc/thread-self/pagemap", O_RDONLY);
	return pagemap < 0 && pagemap != -EACCES ? pagemap : 0;
}

void presence_close(void)
{
	pagemap = -EBADF;
}

bool presence_is_exact(void)
{
	return pagemap >= 0;
}

/* mincore() stops at a hole. */
static void presence_ask(struct span pages, uint64_t *entries)
{
	const size_t count = pages.size / geometry_page();
	unsigned char answers[CLUSTERS_MAX * CLUSTER_PAGES];
	const bool has_hole = sys_call(SYS_mincore, pages.start, pages.size, answers);

	for (size_t i = 0; i < count; i++) {
		if (has_hole &&
		    sys_call(SYS_mincore, pages.start + i * geometry_page(), 1UL, &answers[i]))
			answers[i] = 0;
		entries[i] = answers[i] & 1 ? PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE : 0;
	}
}

static int presence_read_entries(struct span pages, uint64_t *entries)
{
	if (presence_is_exact())
		return proc_read_pagemap(pagemap, pages, entries);
	presence_ask(pages, entries);
	return 0;
}

/* Adds to @presence what it finds of @pages. */
static int presence_add(struct presence *presence, const char *unit, struct span pages)
{
	const size_t first = (size_t)(pages.start - unit) / geometry_page();
	const uint64_t own = PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE;
	uint64_t entries[CLUSTERS_MAX * CLUSTER_PAGES] = { 0 };
	const int result = presence_read_entries(pages, entries + first);

	for (size_t page = first; !result && page < first + pages.size / geometry_page(); page++) {
		const pageset bit = (pageset)(1U << page % CLUSTER_PAGES);

		if (!(entries[page] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
			presence->missing.of[page / CLUSTER_PAGES] |= bit;
		else if ((entries[page] & (own | PAGEMAP_TRACKED)) == own)
			presence->own.of[page / CLUSTER_PAGES] |= bit;
		else if ((entries[page] & own) == PAGEMAP_PRESENT)
			presence->shared.of[page / CLUSTER_PAGES] |= bit;
	}
	return result;
}

int presence_read(struct presence *presence, char *unit)
{
	*presence = (struct presence){ 0 };
	return presence_add(presence, unit, (struct span){ unit, geometry_unit() });
}

void presence_read_some(struct presence *presence, char *unit, const struct pagesets *pages)
{
	*presence = (struct presence){ 0 };
	for_each_run_in_unit(run, pages, unit)
		presence_add(presence, unit, run);
}

bool presence_has_page(char *page)
{
	uint64_t entry;

	return !presence_read_entries((struct span){ page, geometry_page() }, &entry) &&
	       (entry & PAGEMAP_PRESENT);
}

/* Returns how many runs it has found, which is at most one, or a negative errno. */
static long presence_find(struct span span, uint64_t category, struct scan_run *run)
{
	struct scan_request request = scan_request(span, category, 0);

	request.runs = (uintptr_t)run;
	request.run_count = request.most_pages = 1;
	return sys_call(SYS_ioctl, pagemap, SCAN, &request);
}

bool presence_is_huge(char *page)
{
	struct scan_run run;

	return presence_find((struct span){ page, geometry_page() }, PAGE_HUGE, &run) > 0;
}

bool presence_may_be_huge(char *page)
{
	const bool may_be = presence_open() || !presence_is_exact() || presence_is_huge(page);

	io_close(pagemap);
	presence_close();
	return may_be;
}

char *presence_first_in(struct span span)
{
	struct scan_run run = { .start = (uintptr_t)span.start };

	return presence_find(span, PAGE_PRESENT, &run) ? (char *)run.start : span_end(span);
}
