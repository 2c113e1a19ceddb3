/* SPDX-License-Identifier: MIT */
/* Finds out whether mirrors can reach a watcher under this process's seccomp filters. */
#ifndef FALLOWCTL_PROFILE_REHEARSAL_H
#define FALLOWCTL_PROFILE_REHEARSAL_H

/* Returns the number of filters if they can, or else -1. */
int rehearsal_run(void);

#endif
