/* SPDX-License-Identifier: MIT */
/*
 * A process that runs Fallow, read from outside while it runs by whoever may debug it; or else asked
 * through its server. What is read can be torn, so none of it is trusted.
 */
#ifndef FALLOW_DUMP_PROCESS_H
#define FALLOW_DUMP_PROCESS_H

#include "dump/descriptor.h"

struct process {
	pid_t pid;
	pid_t reader; /* one of its threads, since the first may have exited */
	struct debug_descriptor descriptor;
	bool through_server; /* it cannot be read, and its debug descriptor has only its release */
	int memory;	     /* its file "mem", or a negative errno */
};

/* A @pid of 0 is the calling process. process_close() must follow a success, and may a failure. */
int process_open(struct process *process, pid_t pid, struct fallow_error *error);
void process_close(struct process *process);

/*
 * Copies from its address @from. Returns 0, or a negative errno with @to zeroed: -EFAULT if that is
 * not mapped or is cold, and -ESRCH once the process has exited or run another program.
 */
int process_read(const struct process *process, struct span to, const void *from);

#define PROCESS_READ(process, to, from) process_read(process, SPAN_OF(to), (const void *)(from))

/* Likewise, for bytes that it never writes. They come from its file, so that it need not have the page. */
int process_read_constant(const struct process *process, struct span to, const void *from);

/* Copies to its address @to, and fails as process_read() does. It is not for one that is @through_server. */
int process_write(const struct process *process, struct span from, void *to);

/* Opens one of its files in /proc, or returns a negative errno. */
int process_open_file(const struct process *process, const char *name);

/* Reports a failure to read it, and returns @code. */
int process_blame(const struct process *process, int code, struct fallow_error *error);

#endif
