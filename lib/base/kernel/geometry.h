/* SPDX-License-Identifier: MIT */
/* The sizes of this kernel's pages. */
#ifndef FALLOW_BASE_KERNEL_GEOMETRY_H
#define FALLOW_BASE_KERNEL_GEOMETRY_H

#include <stdbool.h>
#include <unistd.h>

#include "base/data/span.h"
#include "base/port/port.h"

static inline size_t geometry_page(void)
{
#ifdef __x86_64__
	return 4 * KIB;
#else
	return port_page_size();
#endif
}

/* A huge page stands for one page of 8-byte page-table entries. */
static inline size_t geometry_huge_page(void)
{
	return geometry_page() * (geometry_page() / sizeof(uint64_t));
}

/* Beside 64 KiB pages a huge page is 512 MiB, which no heap should be rounded up to. */
static inline bool geometry_huge_pages_fit(void)
{
	return geometry_huge_page() <= 32 * MIB;
}

/* The unit in which address space is mapped, advised and populated ahead. */
static inline size_t geometry_unit(void)
{
	return geometry_huge_pages_fit() ? geometry_huge_page() : 2 * MIB;
}

#define for_each_page(page, pages) \
	for (char *page = (pages).start; (page) < span_end(pages); (page) += geometry_page())

/* Faults in every page under @span by reading it. Other threads may be writing there. */
RACY static inline void geometry_touch(struct span span)
{
	const struct span pages = span_around(span, geometry_page());

	for_each_page(page, pages)
		(void)*(const volatile char *)page;
}

#endif
