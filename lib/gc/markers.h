/* SPDX-License-Identifier: MIT */
/* The marker pool: threads that help with collections, of any number of heaps at once. */
#ifndef FALLOW_GC_MARKERS_H
#define FALLOW_GC_MARKERS_H

#include <stdbool.h>
#include <stddef.h>

#define GC_MARKERS_MAX 64

/* Stopped threads of the host's. They help with their own world's jobs, in place of the pool's threads. */
struct gc_volunteers {
	_Atomic unsigned int count;
	_Atomic unsigned int calls; /* rises, and wakes them, whenever they should look again */
};

struct gc_job {
	/* Runs on each helper that joins in time, with indices from 1. */
	void (*run)(struct gc_job *job, size_t index);
	/* For a job that outlasts a pause: runs in the child of a fork, which has lost the job and its helpers. */
	void (*recover)(struct gc_job *job);
	struct gc_volunteers *volunteers; /* or NULL */
	struct gc_job_slot *slot;	  /* the pool's */
};

/* How many threads to use, the caller among them, of the @useful number. @most is the embedder's limit, or 0. */
size_t gc_markers_available(size_t most, size_t useful);

/* Lets up to @helpers join @job. False if the pool has all the jobs that it can take. */
bool gc_markers_open(struct gc_job *job, size_t helpers);

/* Returns once all that joined have finished. */
void gc_markers_close(struct gc_job *job);

/* Whether the pool's threads are to leave. A long job must then return, and may be opened again. */
bool gc_markers_are_dismissed(void);

/* For one of @volunteers: helps with a job of theirs, if any wants a helper. */
void gc_markers_volunteer(const struct gc_volunteers *volunteers);

#endif
