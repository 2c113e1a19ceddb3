/* SPDX-License-Identifier: MIT */
/* Child processes. A failure to start or wait for one ends the command. */
#ifndef FALLOWCTL_LAUNCH_CHILD_H
#define FALLOWCTL_LAUNCH_CHILD_H

#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>

/* As fork(), one child at a time. The child reads /dev/null, and is stopped if its parent dies. */
pid_t child_start(void);

/* Returns the wait status. @usage may be NULL. */
int child_wait(pid_t child, struct rusage *usage);

/* Returns a phrase such as "exited with status 3", for the caller to free. */
char *child_describe(int status);

/* Returns an empty file with no name, for a child to write and its parent to read. */
FILE *child_open_capture(void);

/* Called in the child. */
void child_discard(int fd);
void child_capture_output(FILE *capture);

#endif
