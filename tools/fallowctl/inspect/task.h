/* SPDX-License-Identifier: MIT */
/* What the kernel says of any process, whether or not it runs Fallow. */
#ifndef FALLOWCTL_INSPECT_TASK_H
#define FALLOWCTL_INSPECT_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task {
	pid_t pid;
	pid_t parent;
	pid_t thread;	      /* one that has the memory; 0 in a zombie or a kernel thread */
	char state;	      /* of its first thread, as ps shows it */
	char name[64];	      /* printable UTF-8 */
	uint64_t cpu_ticks;   /* with those of the children that it has waited for */
	uint64_t stack_start; /* changes when it runs another program */
	int exit_status;      /* of a zombie, as wait() would give it */
};

struct task_memory {
	uint64_t resident;
	uint64_t pss;
	uint64_t file_discount; /* the part of its resident files that PSS charges to others */
};

/* Returns false if there is no such process. */
bool task_read(struct task *task, pid_t pid);

/* One whose first thread alone has exited is not. */
bool task_is_zombie(pid_t pid);

enum task_end {
	TASK_EXITED,
	TASK_KILLED,	/* by a signal */
	TASK_FORGOTTEN, /* it has been waited for, on a kernel before Linux 6.15 */
};

/* For a process that has ended. */
enum task_end task_find_end(pid_t pid, int pidfd);

/* The process that has the thread @id, or else @id. */
pid_t task_process_of(pid_t id);

/*
 * Whether it has memory, and that is not just its parent's. A child of vfork() and Fallow's proxy for
 * cold pages would otherwise count it again.
 */
bool task_owns_memory(const struct task *task);

/* Returns 0 or a negative errno. The kernel walks the process's page tables for this. */
int task_read_memory(const struct task *task, struct task_memory *memory);

#endif
