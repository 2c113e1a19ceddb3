/* SPDX-License-Identifier: MIT */
/* Sets of process ids, and the kernel's lists of them. */
#ifndef FALLOWCTL_INSPECT_PIDS_H
#define FALLOWCTL_INSPECT_PIDS_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is an empty set. */
struct pids {
	pid_t *all; /* in rising order */
	size_t count;
};

bool pids_has(const struct pids *pids, pid_t pid);
void pids_add(struct pids *pids, pid_t pid);
void pids_free(struct pids *pids);

void pids_add_every_process(struct pids *pids);
void pids_add_threads(struct pids *pids, pid_t process);

#endif
