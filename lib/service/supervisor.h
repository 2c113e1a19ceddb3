/* SPDX-License-Identifier: MIT */
/* The supervisor's thread. The caller of those that start, dismiss or join it holds the service's lock. */
#ifndef FALLOW_SERVICE_SUPERVISOR_H
#define FALLOW_SERVICE_SUPERVISOR_H

#include <stdbool.h>
#include <stdint.h>

/* Whether it must stay even when idle, because only one of the host's threads could start another. */
extern _Atomic bool supervisor_must_stay;

/* There is an anchor, and no supervisor to join. Returns 0 or a negative errno. */
int supervisor_start(void);

/* Has it stop every client and leave. Returns whether it has done so by @deadline, or there was none. */
bool supervisor_dismiss(uint64_t deadline);

/* Joins one that is no longer running, if there is one. */
void supervisor_join(void);

/* Only waits for that one to have gone. */
void supervisor_await_exit(void);

/* The process's page map, for a thread that shares the supervisor's descriptors; or a negative errno. */
int supervisor_pagemap(void);

void supervisor_forget_in_child(void);

#endif
