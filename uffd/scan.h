/* SPDX-License-Identifier: MIT */
/* The page map's PAGEMAP_SCAN, from Linux 6.7, which may be newer than the headers. */
#ifndef FALLOW_UFFD_SCAN_H
#define FALLOW_UFFD_SCAN_H

#include <sys/ioctl.h>

#include "base/data/span.h"

#define SCAN_REARM 1
#define SCAN_REQUIRE_TRACKING 2
#define PAGE_WRITTEN 2
#define PAGE_PRESENT 8
#define PAGE_HUGE 64

struct scan_run {
	uint64_t start;
	uint64_t end;
	uint64_t categories;
};

struct scan_request {
	uint64_t size;
	uint64_t flags;
	uint64_t start;
	uint64_t end;
	uint64_t stopped_at;
	uint64_t runs;
	uint64_t run_count;
	uint64_t most_pages;
	uint64_t inverted;
	uint64_t required;
	uint64_t any_of;
	uint64_t reported;
};

#define SCAN _IOWR('f', 16, struct scan_request)

static inline struct scan_request scan_request(struct span span, uint64_t category, uint64_t flags)
{
	return (struct scan_request){ .size = sizeof(struct scan_request),
				      .flags = flags,
				      .start = (uintptr_t)span.start,
				      .end = (uintptr_t)span_end(span),
				      .required = category,
				      .reported = category };
}

#endif
