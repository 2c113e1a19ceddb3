/* SPDX-License-Identifier: MIT */
/*
 * The C library changes a process's user or groups by signalling each thread, whose handler reads the
 * caller's stack and list. Those may be cold, so the keeper puts that signal off until nothing is away.
 */
#ifndef FALLOW_COLD_IDENTITY_H
#define FALLOW_COLD_IDENTITY_H

#include <stdbool.h>

/* Returns a descriptor that is readable while a change waits, or a negative errno. */
int identity_hold_changes(void);
bool identity_has_change(void);
void identity_accept_change(void);
void identity_release_changes(void);

#endif
