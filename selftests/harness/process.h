/* SPDX-License-Identifier: MIT */
/* What the kernel says about the calling process, read without allocating; and ways to wait. */
#ifndef SELFTESTS_PROCESS_H
#define SELFTESTS_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define PROCESS_HELPERS_MAX 16

size_t process_page_size(void);
bool process_has_ubsan(void);

/* Reads the start of a file into @text, as a string. */
void process_read_file(const char *path, char *text, size_t size);

/* Resident anonymous bytes: all, those in huge pages, and those in the pages of one block. */
size_t process_resident(void);
size_t process_resident_huge(void);
size_t process_resident_in(void *block, size_t size);

/* The same for a few pages that may have been unmapped, which counts as not resident. */
size_t process_resident_if_mapped(void *pages, size_t size);

/* Whether the kernel's settings allow it huge pages, of 32 MiB at most, where it asks for them. */
bool process_may_have_huge_pages(void);

/* How often the kernel has had no huge page for a fault, in any process. */
unsigned long long process_huge_page_failures(void);

size_t process_mappings(void);

/* Counts the threads named fallow-*, and stores their ids if @ids is not NULL. */
size_t process_helpers(pid_t ids[PROCESS_HELPERS_MAX]);

/* The first number after @label in a thread's status file. */
unsigned long long process_thread_status(pid_t thread, const char *label, int base);

/* False too if it has gone. */
bool process_thread_sleeps(pid_t thread);

/* All of them, as the kernel counts. */
size_t process_threads(void);

/* Confines @thread, or the caller if that is 0, to one CPU. */
void process_run_only_on(pid_t thread, int cpu);

/* A userfaultfd of the host's own, with these @features; or -1 if the kernel refuses one. */
int process_open_userfaultfd(int flags, unsigned long long features);

/* Registers a range with it for missing pages, and returns as ioctl() does. */
int process_register_missing(int uffd, const void *start, size_t size);

pthread_t process_start_thread(void *(*run)(void *), void *argument);
void *process_join_thread(pthread_t thread);

/* Sleeps for a moment. Return: false once @rounds, which starts at 0, shows a long wait. */
bool process_keep_waiting(unsigned int *rounds);

/* Whether @condition comes to hold within a time that no working machine needs. */
#define EVENTUALLY(condition)                                                           \
	({                                                                              \
		unsigned int eventually_rounds = 0;                                     \
		bool eventually_held;                                                   \
		do {                                                                    \
			eventually_held = (condition);                                  \
		} while (!eventually_held && process_keep_waiting(&eventually_rounds)); \
		eventually_held;                                                        \
	})

/* Waits for @a to come to at most @b, and prints both if it never does. */
#define EXPECT_FALLS_TO(a, b) ((void)EVENTUALLY((a) <= (b)), EXPECT_LE(a, b))

#endif
