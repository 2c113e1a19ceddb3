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

/* How many threads to ask for, with the caller, of the @useful number. @most is the embedder's, or 0. */
size_t workers_available(size_t most, size_t useful);

/* Returns once all that joined have finished. If another heap has the helpers, none join. */
void workers_run(struct workers_job *job, size_t count);

#endif
