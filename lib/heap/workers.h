/* SPDX-License-Identifier: MIT */
/* The threads that help with old collections. They serve one heap at a time. */
#ifndef FALLOW_HEAP_WORKERS_H
#define FALLOW_HEAP_WORKERS_H

#include <stddef.h>

#define WORKERS_MAX 64

struct workers_job {
	/* Runs with index 0 on the caller, and with further ones on any helpers that join in time. */
	void (*run)(struct workers_job *job, size_t index);
};

/* How many threads, with the caller, are worth asking for if the embedder allows @most; 0 is any. */
size_t workers_available(size_t most);

/* Returns once all that joined have finished. If another heap has the helpers, none join. */
void workers_run(struct workers_job *job, size_t count);

#endif
