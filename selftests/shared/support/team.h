/* SPDX-License-Identifier: MIT */
/* A shared heap, and threads whose `world` is that heap or a local one that names it. */
#ifndef SELFTESTS_SHARED_TEAM_H
#define SELFTESTS_SHARED_TEAM_H

#include <stdatomic.h>

#include "selftests/harness/process.h"
#include "selftests/heap/support/world.h"

#define TEAM_SIZE 4

/* The shared heap, and the classes that every thread uses. */
extern struct world team;

/* These take the fields of a struct fallow_heap_options. */
#define TEAM_OPEN(...) team_open((struct fallow_heap_options){ __VA_ARGS__ })
#define TEAM_LOCAL_HEAP(...) team_local_heap((struct fallow_heap_options){ __VA_ARGS__ })

/* Creates the shared heap, and makes it the caller's world. */
void team_open(struct fallow_heap_options options);
struct fallow_heap *team_local_heap(struct fallow_heap_options options);
struct fallow_thread *team_attach(struct fallow_heap *heap);

/* Makes @heap the world of a thread that has none; and undoes that. */
void team_enter(struct fallow_heap *heap);
void team_leave(void);

/* Allocates a node through any attachment. */
struct node *team_node(struct fallow_thread *thread, size_t number);

/* Joins @thread in a blocking call. */
void team_join(pthread_t thread);

/* Runs @body on TEAM_SIZE threads at once, each in the shared heap, and waits for them. */
void team_run(void (*body)(size_t index));

/* Waits, in a blocking call, for all of those threads to get here. */
void team_meet(void);

/* Waits, in a blocking call, for @flag to be set. */
void team_await(const atomic_bool *flag);

#endif
