/* SPDX-License-Identifier: MIT */
/* Page sources: what the pager puts into a range when a page of it is found missing. */
#ifndef FALLOW_UFFD_SOURCE_H
#define FALLOW_UFFD_SOURCE_H

#include "numa/target.h"

/* A source embeds this. Its functions run on the pager's threads, and must not allocate. */
struct page_source {
	/* Bytes supplied at a time: a power of two from a page to a unit. Zeros come by units. */
	size_t chunk;
	/*
	 * Writes the contents of @chunk to @staging, which holds zeros. Returns 0, or a negative
	 * errno that stops the process. NULL stands for zeros, which the kernel can supply as well:
	 * a handler gives such a range back to it when anything goes wrong. Any other needs a server.
	 */
	int (*read)(const struct page_source *source, struct span chunk, char *staging);
};

/* A range whose missing pages come from a source, and the target that it is bound to. */
struct attachment {
	struct span span;
	const struct page_source *source;
	const struct target *target;
};

#endif
