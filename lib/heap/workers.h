/* SPDX-License-Identifier: MIT */
/* The threads that help with old collections. They serve one heap at a time. */
#ifndef FALLOW_HEAP_WORKERS_H
#define FALLOW_HEAP_WORKERS_H

#include <stdbool.h>
#include <stddef.h>

#define WORKERS_MAX 64

struct workers_job {
	/* Runs on any helpers that join in time, with indices from 1. */
	void (*run)(struct workers_job *job, size_t index);
};

/* How many threads to ask for, with the caller, of the @useful number. @most is the embedder's, or 0. */
size_t workers_available(size_t most, size_t useful);

/* Lets up to @helpers join @job. False if another heap has them. */
bool workers_open(struct workers_job *job, size_t helpers);

/* Returns once all that joined have finished. */
void workers_close(void);

/* Opens, runs the job on the caller too with index 0, and closes. */
void workers_run(struct workers_job *job, size_t count);

#endif
