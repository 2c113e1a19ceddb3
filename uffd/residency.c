/* SPDX-License-Identifier: MIT */
/*
 * Reads which pages have been written from the page map. mincore() is only a fallback: it also
 * counts pages that were only read, and systemd's filters kill on it.
 */
#include "uffd/residency.h"

#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "service/supervisor.h"

#define BATCH 512

static int residency_read_batch(char *start, size_t pages, unsigned char written[BATCH])
{
	const uint64_t wanted = PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE;
	const int pagemap = supervisor_pagemap();
	uint64_t entries[BATCH];
	int error;

	if (pagemap < 0 && seccomp_is_active())
		return pagemap;
	if (pagemap < 0)
		return (int)sys_call(SYS_mincore, start, pages * geometry_page(), written);

	error = proc_read_pagemap(pagemap, (struct span){ start, pages * geometry_page() },
				  entries);
	if (error)
		return error;
	for (size_t i = 0; i < pages; i++)
		written[i] = (entries[i] & wanted) == wanted;
	return 0;
}

int residency_read(struct span span, struct residency *residency)
{
	const size_t page = geometry_page();

	*residency = (struct residency){ 0 };
	for (size_t offset = 0; offset < span.size;) {
		size_t pages = size_min(BATCH, (span.size - offset) / page);
		unsigned char written[BATCH] = { 0 };
		int error = residency_read_batch(span.start + offset, pages, written);

		if (error)
			return error;
		for (size_t i = 0; i < pages; i++) {
			offset += page;
			if (written[i] & 1) {
				residency->written += page;
				residency->reach = offset;
			}
		}
	}
	return 0;
}
