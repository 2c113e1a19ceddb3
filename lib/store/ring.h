/* SPDX-License-Identifier: MIT */
/* Asynchronous reads and writes of one file. */
#ifndef FALLOW_STORE_RING_H
#define FALLOW_STORE_RING_H

#include <liburing.h>

#include "base/data/span.h"

#define RING_DEPTH 4

/* How many mappings an open ring has: one for its two queues, and one for its entries. */
#define RING_MAPPINGS 2

enum transfer_state {
	TRANSFER_IDLE,
	TRANSFER_DEFERRED, /* ring_finish() will do the rest by pread() or pwrite() */
	TRANSFER_SUBMITTED,
};

struct transfer {
	struct span bytes;
	uint64_t offset;
	bool is_write;
	enum transfer_state state;
	size_t done;
};

/* For one thread. */
struct ring {
	int file;
	bool is_open;
	struct io_uring uring;
};

/* Enters the loader. Without this, or if the kernel refuses, every transfer is deferred. */
void ring_load(void);

/* On a host thread every transfer is deferred too. Only ring_load() allocates. */
void ring_open(struct ring *ring, int file);

/* Every transfer must have been finished. */
void ring_close(struct ring *ring);

/* At most RING_DEPTH may be unfinished. */
void ring_start(struct ring *ring, struct transfer *transfer);

/* Whether ring_finish() would have to wait for the kernel. */
bool ring_is_working_on(struct ring *ring, const struct transfer *transfer);

/* Returns 0 or a negative errno: -ENODATA if the file ends too soon. An idle transfer gives 0. */
int ring_finish(struct ring *ring, struct transfer *transfer);

#endif
