/* SPDX-License-Identifier: MIT */
/*
 * A process that runs Fallow, read from outside while it runs: it needs no thread, signal or file, and
 * the kernel's rules for debuggers say who may. What is read can be torn, so none of it is trusted.
 */
#ifndef FALLOW_DUMP_PROCESS_H
#define FALLOW_DUMP_PROCESS_H

#include "dump/beacon.h"

struct process {
	pid_t pid;
	pid_t reader; /* one of its threads, since the first may have exited */
	struct beacon beacon;
};

/* A @pid of 0 is the calling process. There is nothing to close. */
int process_open(struct process *process, pid_t pid, struct fallow_error *error);

/* Copies from its address @from. Returns 0, or a negative errno with @to zeroed. */
int process_read(const struct process *process, struct span to, const void *from);

#define PROCESS_READ(process, to, from)                                             \
	process_read(process, (struct span){ (char *)(to), sizeof(typeof(*(to))) }, \
		     (const void *)(from))

/* Opens one of its files in /proc, or returns a negative errno. */
int process_open_file(const struct process *process, const char *name);

/* Reports a failure to read it, and returns @code. */
int process_blame(const struct process *process, int code, struct fallow_error *error);

#endif
