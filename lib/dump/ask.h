/* SPDX-License-Identifier: MIT */
/* Asks a process for a window of sampling. */
#ifndef FALLOW_DUMP_ASK_H
#define FALLOW_DUMP_ASK_H

#include "dump/process.h"

#define WINDOW_ID_MAX 0xffffff

struct window {
	uint32_t id;	   /* the asker's choice, from 1 to WINDOW_ID_MAX */
	uint32_t interval; /* the mean bytes between samples; or 0 to end the window */
	bool has_begun;
};

/*
 * Begins @window, or renews it for WINDOW_LEASE, or ends it. Returns 0; -EBUSY if there is another;
 * -ETIME if this one has expired; -ENOEXEC if it went with an exec; or another negative errno.
 */
int ask_process(const struct process *process, struct window window);

/* The same, with a message. */
PRIVATE_API int fallow_profile_ask(pid_t pid, struct window window, struct fallow_error *error);

#endif
