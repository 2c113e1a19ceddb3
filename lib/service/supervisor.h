/* SPDX-License-Identifier: MIT */
/* The supervisor's thread. lifetime.c starts, dismisses and joins it, under the service's lock. */
#ifndef FALLOW_SERVICE_SUPERVISOR_H
#define FALLOW_SERVICE_SUPERVISOR_H

#include <stdbool.h>
#include <stdint.h>

/* Whether it must stay even when idle, because only one host thread could start another supervisor. */
extern _Atomic bool supervisor_must_stay;

/* Needs an anchor, and any earlier supervisor joined. Returns 0 or a negative errno. */
int supervisor_start(void);

/* Has it stop every client and exit. Returns false if it is still running at @deadline. */
bool supervisor_dismiss(uint64_t deadline);

/* Joins a supervisor that has finished, if there is one. */
void supervisor_join(void);

/* Waits for that thread to be gone, without joining it. */
void supervisor_await_exit(void);

/* The fd of the process's page map, for a thread in the supervisor's fd table; or a negative errno. */
int supervisor_pagemap(void);

void supervisor_forget_in_child(void);

#endif
