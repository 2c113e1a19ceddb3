/* SPDX-License-Identifier: MIT */
/* What the kernel says of the process's other threads. They have the numbers that /proc gives them. */
#ifndef FALLOW_COLD_TASKS_H
#define FALLOW_COLD_TASKS_H

#include <errno.h>
#include <sys/types.h>

#include "base/data/span.h"

#define TASKS_ANYWHERE ((struct span){ NULL, PTRDIFF_MAX })

/* Returns how many there are, or a negative errno: -EAGAIN if any came or went meanwhile. */
int tasks_list_others(pid_t *threads, size_t capacity);

/* The time rises only once the thread has been outside the kernel. NEVER if it cannot be told. */
uint64_t tasks_user_time(pid_t thread);

/* Finds the memory that the thread's present call may be reading into. Returns false if it is running. */
bool tasks_find_reach(pid_t thread, struct span *reach);

#endif
