/* SPDX-License-Identifier: MIT */
/* Figures about this process's heap and pager. */
#ifndef FALLOW_STATS_H
#define FALLOW_STATS_H

#include <stddef.h>
#include <stdint.h>

#include <fallow/api.h>
#include <fallow/pager.h>

/**
 * struct fallow_stats - The heap as it is now, and totals since the process started or forked.
 * @size: Set by the caller to the size of this struct.
 * @pager_mode: The mode in effect. It is off until the heap is large enough to need a pager.
 * @pager_reason: Why, as a static phrase.
 * @live_bytes: In blocks that the program holds, each counted at its usable size.
 * @used_bytes: In regions in use: @live_bytes and the free blocks among them. FALLOW_LIMIT caps
 *	this figure.
 * @peak_used_bytes: The most that @used_bytes has been.
 * @idle_bytes: In free regions that have not gone back to the kernel.
 * @reserved_bytes: Address space mapped for regions.
 * @fresh_bytes: Total handed out in regions that held no used pages.
 * @returned_bytes: Total given back to the kernel.
 * @remapped_bytes: Total that realloc moved without copying.
 * @pager_moved_bytes: Total that the pager supplied by UFFDIO_MOVE.
 * @pager_copied_bytes: Total that the pager supplied by UFFDIO_COPY.
 * @pager_populated_bytes: Total that the pager had the kernel populate through madvise().
 * @pager_faults: Faults that the userfaultfd handler answered.
 * @pager_sparse_blocks: Large blocks handed back to the kernel for not being written in order.
 * @pager_yields: Times that the pager stood aside because no core was free.
 */
struct fallow_stats {
	size_t size;
	enum fallow_pager_mode pager_mode;
	const char *pager_reason;
	uint64_t live_bytes;
	uint64_t used_bytes;
	uint64_t peak_used_bytes;
	uint64_t idle_bytes;
	uint64_t reserved_bytes;
	uint64_t fresh_bytes;
	uint64_t returned_bytes;
	uint64_t remapped_bytes;
	uint64_t pager_moved_bytes;
	uint64_t pager_copied_bytes;
	uint64_t pager_populated_bytes;
	uint64_t pager_faults;
	uint64_t pager_sparse_blocks;
	uint64_t pager_yields;
};

/**
 * fallow_stats_read() - Read the figures.
 * @stats: Receives them. Its @size must be set; fields that this release lacks are zeroed.
 *
 * While other threads allocate, each figure is close but they are not of one instant.
 *
 * Return: 0, or -EINVAL if @stats is NULL or its size is too small to hold any figure.
 */
FALLOW_API int fallow_stats_read(struct fallow_stats *stats);

#endif
