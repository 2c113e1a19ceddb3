/* SPDX-License-Identifier: MIT */
/* Figures from the kernel's text files. */
#ifndef FALLOW_BASE_KERNEL_PROC_H
#define FALLOW_BASE_KERNEL_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/data/span.h"

/* In an entry of a page map. The kernel's shared page of zeros is not exclusive. */
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_TRACKED (UINT64_C(1) << 57)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/* Reads the @entries for @pages from an open page map. Returns 0 or a negative errno. */
int proc_read_pagemap(int pagemap, struct span pages, uint64_t *entries);

/* What follows @key at the start of one of @text's lines, or NULL. */
const char *proc_find_line(const char *text, const char *key);

/* Reads the number after @key at the start of a line. An empty key reads a file of one number. */
bool proc_read_number(const char *path, const char *key, uint64_t *number);

/* Counts @word in a file, or returns a negative errno. @word's first character must not recur in it. */
int proc_count_word(const char *path, const char *word);

/* Calls @visit on each name in @directory. Returns its first nonzero result, 0, or a negative errno. */
int proc_visit_entries(int directory, int (*visit)(int directory, const char *name, void *data),
		       void *data);

/* Fields of a stat file, as proc(5) numbers them. */
enum proc_stat_field {
	PROC_STAT_THREADS = 20,
	PROC_STAT_POLICY = 41,
	PROC_STAT_EXIT_CODE = 52,
};

bool proc_read_stat(const char *path, enum proc_stat_field field, uint64_t *number);

/* How many CPUs the calling thread may run on, or 0 if /proc will not say. */
unsigned int proc_allowed_cpus(void);

/* How many of the machine's threads are runnable, or UINT_MAX if /proc will not say. */
unsigned int proc_runnable_threads(void);

struct proc_sizes {
	uint64_t mapped;
	uint64_t resident;
};

/*
 * In bytes, for the process that has the thread @thread; 0 is the calling one. Returns 0 or an errno,
 * which is -ENOENT or -ESRCH if the thread has exited.
 */
int proc_read_sizes(pid_t thread, struct proc_sizes *sizes);

#endif
