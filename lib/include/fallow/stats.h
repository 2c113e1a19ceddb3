/* SPDX-License-Identifier: MIT */
/* Figures about a process's memory, its pager and its collections. */
#ifndef FALLOW_STATS_H
#define FALLOW_STATS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <fallow/api.h>
#include <fallow/error.h>
#include <fallow/pager.h>

/* A histogram of pauses has this many buckets. */
#define FALLOW_PAUSE_BUCKETS 16

/* The longest pause in a bucket. It doubles from one to the next, and the last bucket has no bound. */
#define FALLOW_PAUSE_BOUND_NS(bucket) (UINT64_C(31250) << (bucket))

/**
 * struct fallow_stats - The heap as it is now, and totals since the process started or forked.
 * @size: Set by the caller to the size of this struct.
 * @pager_mode: The mode in effect. It is off until the heap is large enough to need a pager.
 * @pager_reason: Why, as a phrase.
 * @live_bytes: In malloc's blocks that the program holds, each counted at its usable size.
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
 * @pager_wasted_bytes: Total that it was asked to populate for a heap that then stopped growing, or
 *	for a large block whose writer then stopped. Some of it may have been used.
 * @pager_fault_ns: Total time from hearing of a fault to having answered it.
 * @pager_longest_fault_ns: The longest such time.
 * @young_collections: How many there have been, in all managed heaps.
 * @old_collections: Likewise.
 * @full_collections: Likewise.
 * @pause_ns: Their total length.
 * @longest_pause_ns: The longest of them.
 * @cold_bytes: malloc's memory that is compressed now, at its full size.
 * @cold_stored_bytes: What that takes compressed, in memory.
 * @cold_file_bytes: And in the file in FALLOW_COLD_DIR.
 * @cold_probed_bytes: Total taken away to see whether the program misses it.
 * @cold_evicted_bytes: Total that was then compressed.
 * @cold_restored_bytes: Total decompressed and put back.
 * @cold_faults: Faults in memory that was cold or being probed, or lay next to some.
 * @cold_lost_ns: An estimate of the time that the program has lost to all this.
 * @cold_pauses: Times that probing stopped because that was too much.
 * @recycled_bytes: Total of freed pages that the pager moved into new blocks.
 * @pause_counts: How many pauses there have been of each length; see FALLOW_PAUSE_BOUND_NS().
 */
struct fallow_stats {
	size_t size;
	enum fallow_pager_mode pager_mode;
	char pager_reason[92];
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
	uint64_t pager_wasted_bytes;
	uint64_t pager_fault_ns;
	uint64_t pager_longest_fault_ns;
	uint64_t young_collections;
	uint64_t old_collections;
	uint64_t full_collections;
	uint64_t pause_ns;
	uint64_t longest_pause_ns;
	uint64_t cold_bytes;
	uint64_t cold_stored_bytes;
	uint64_t cold_file_bytes;
	uint64_t cold_probed_bytes;
	uint64_t cold_evicted_bytes;
	uint64_t cold_restored_bytes;
	uint64_t cold_faults;
	uint64_t cold_lost_ns;
	uint64_t cold_pauses;
	uint64_t recycled_bytes;
	uint64_t pause_counts[FALLOW_PAUSE_BUCKETS];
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

/**
 * enum fallow_usage_kind - What a row of usage covers. Spaces and nodes each add up to "fallow".
 * @FALLOW_USAGE_TOTAL: "process", with all that is not Fallow's; or "fallow".
 * @FALLOW_USAGE_SPACE: One that fallow_space_name() gives, "metadata" or "free".
 * @FALLOW_USAGE_SIZE_CLASS: malloc's blocks of up to that many bytes, or "large".
 * @FALLOW_USAGE_NODE: The number of the node that the memory is meant for, or "spread".
 */
enum fallow_usage_kind {
	FALLOW_USAGE_TOTAL,
	FALLOW_USAGE_SPACE,
	FALLOW_USAGE_SIZE_CLASS,
	FALLOW_USAGE_NODE,
};

/**
 * struct fallow_usage - A part of a process's memory.
 * @size: The size of this struct.
 * @kind: What sort of part it is.
 * @name: Which.
 * @live_bytes: In blocks and code that the program holds, and in objects not yet collected.
 * @resident_bytes: In pages that are in memory.
 * @reserved_bytes: Its address space.
 */
struct fallow_usage {
	size_t size;
	enum fallow_usage_kind kind;
	const char *name;
	uint64_t live_bytes;
	uint64_t resident_bytes;
	uint64_t reserved_bytes;
};

/**
 * fallow_inspect() - Find where a process's memory is.
 * @pid: The process, or 0 for this one. It must run this release of Fallow, and the caller must have
 *	the right to debug it. Where only a kernel.yama.ptrace_scope of 1 denies that, most processes
 *	that have a pager answer for themselves: see fallowctl(1).
 * @stats: Receives its figures as from fallow_stats_read(), or NULL.
 * @visit: Called for each part that has any address space, kind by kind; or NULL.
 * @data: Passed to it.
 * @error: Receives the cause of a failure.
 *
 * The process is not stopped, so the figures of one that is allocating are close and not exact.
 * The time that this takes grows with the heap.
 *
 * Return: 0; -ESRCH; -EPERM; -ENOEXEC if it is not running Fallow; -EPROTO if it runs another release;
 * -ETIMEDOUT if it was asked and was silent for 30 seconds; or another negative errno.
 */
FALLOW_API int fallow_inspect(pid_t pid, struct fallow_stats *stats,
			      void (*visit)(const struct fallow_usage *usage, void *data),
			      void *data, struct fallow_error *error);

#endif
