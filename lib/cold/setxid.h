/* SPDX-License-Identifier: MIT */
/*
 * The C library changes a process's user or groups by signalling each thread, whose handler reads
 * the caller's stack and list of groups. Those may be cold, so the cold service blocks that signal
 * until nothing is away.
 */
#ifndef FALLOW_COLD_SETXID_H
#define FALLOW_COLD_SETXID_H

#include <stdbool.h>

/* Returns an fd that is readable while the signal is pending, or a negative errno. */
int setxid_block(void);
bool setxid_is_pending(void);
void setxid_accept(void);
void setxid_unblock(void);

#endif
