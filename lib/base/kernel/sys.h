/* SPDX-License-Identifier: MIT */
/*
 * The system calls on memory: mappings, futexes and barriers. Each returns a negative errno, leaves
 * errno itself alone, and is not a cancellation point.
 */
#ifndef FALLOW_BASE_KERNEL_SYS_H
#define FALLOW_BASE_KERNEL_SYS_H

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/data/span.h"
#include "base/kernel/syscall.h"
#include "base/port/port.h"

/* From Linux 6.1 and 5.18, which may be newer than the C library's headers. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

enum sys_placement {
	SYS_PLACE_ANYWHERE, /* the start is ignored, and receives the kernel's choice */
	SYS_PLACE_OFFERED,  /* a hint; -EEXIST if the kernel or a sanitizer picks another place */
	SYS_PLACE_VACANT,   /* -EEXIST if anything is mapped there */
	SYS_PLACE_OVER,	    /* replaces whatever is there */
};

/* Maps private zeros that can be read and written. */
int sys_map(struct span *span, enum sys_placement placement);
int sys_map_as(struct span *span, enum sys_placement placement, int protection, int flags);

/*
 * Grows a service thread's private @mapping, which may be empty and may move, to at least @size. It
 * gets small pages, and no child inherits it.
 */
int sys_grow(struct span *mapping, size_t size);

/* Changes the size of a @mapping from sys_map(), which may be empty. To grow, it is copied to a new place. */
int sys_resize(struct span *mapping, size_t size);

/* Maps the pages of a shared mapping again, wherever the kernel likes. */
int sys_alias(struct span shared, char **alias);
int sys_unmap(struct span span);

/* Once a filter is expected, hints on huge pages and population return -EINVAL without a call. */
int sys_advise(struct span span, int advice);
int sys_protect(struct span span, int protection);
int sys_protect_with_key(struct span span, int protection, int key);
bool sys_is_mapped(struct span span);

/* Makes @span readable and writable, and undoes any advice about forks and core dumps. */
void sys_restore_defaults(struct span span);

/* The page after @span must be mapped, and stay so. */
bool sys_is_one_mapping(struct span span);

/*
 * Moves @from's pages over those at @to, and leaves it unmapped. It must be one mapping: since
 * Linux 6.17 the kernel moves the first of several, and may then fail.
 */
int sys_move(struct span from, char *to);

/* Whether reading *@word would not crash. */
bool sys_is_readable(const unsigned int *word);

/* Sleeps while *@word is @expected, until clock_now() reaches @deadline. May return early. */
void sys_futex_wait(_Atomic unsigned int *word, unsigned int expected, uint64_t deadline);
void sys_futex_wake(_Atomic unsigned int *word);
void sys_futex_wake_all(_Atomic unsigned int *word);

/* Returns once every other thread of the process has run a full memory barrier. */
int sys_fence_threads(void);

/* Likewise, and once each has dropped the instructions that it had fetched. */
int sys_synchronise_cores(void);

#endif
