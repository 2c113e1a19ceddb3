/* SPDX-License-Identifier: MIT */
/*
 * Heap profiles and heap dumps. A process samples its allocations, from malloc and in managed heaps, if
 * it was started with FALLOW_PROFILE set, or while `fallowctl profile --for` asks it to.
 */
#ifndef FALLOW_PROFILE_H
#define FALLOW_PROFILE_H

#include <stdbool.h>
#include <sys/types.h>

#include <fallow/thread.h>

FALLOW_BEGIN

/**
 * enum fallow_profile_format - How a profile is written.
 * @FALLOW_PROFILE_PPROF: pprof's profile.proto, symbolised and compressed with gzip.
 * @FALLOW_PROFILE_FOLDED: A line for each stack that holds memory: its functions from the outermost,
 *	with semicolons between them, and then its live bytes.
 */
enum fallow_profile_format {
	FALLOW_PROFILE_PPROF,
	FALLOW_PROFILE_FOLDED,
};

/**
 * fallow_profile_write() - Write the profile that a process has gathered so far.
 * @pid: The process, or 0 for this one. Another is read as by fallow_inspect(), and goes on running.
 * @path: The file, which is replaced only once the new one is whole. It may be a pipe or a device.
 * @format: How to write it.
 * @error: Receives the cause of a failure.
 *
 * It may take 256 KiB of the calling thread's stack.
 *
 * Return: 0; -ENODATA if the process was not started with FALLOW_PROFILE; or another negative errno.
 */
FALLOW_API int fallow_profile_write(pid_t pid, const char *path, enum fallow_profile_format format,
				    struct fallow_error *error);

struct fallow_stack;

/**
 * fallow_profile_set_describer() - Have a runtime's own frames in every sample.
 * @describe: Called on the allocating thread, to report its frames with fallow_stack_add(); or NULL.
 *	It may be inside malloc, or any heap's allocation, on any thread. It must not reach a safepoint,
 *	nor wait for a lock that the thread may hold.
 *
 * They become the outermost part of the sample's stack, with the native frames under them.
 */
FALLOW_API void fallow_profile_set_describer(void (*describe)(struct fallow_stack *stack));

/**
 * fallow_stack_add() - Report a frame, going outwards from the innermost.
 * @stack: What the describer was given.
 * @name: Its function. It is copied, up to 1,023 bytes.
 * @file: Its source file likewise, or NULL.
 * @line: The line, or 0.
 *
 * Return: whether there is room for another. There is for 64.
 */
FALLOW_API bool fallow_stack_add(struct fallow_stack *stack, const char *name, const char *file,
				 unsigned int line);

/**
 * fallow_heap_dump() - Write a heap's objects as a .heapsnapshot file, for Chrome's tools.
 * @thread: The calling thread.
 * @path: The file, as for fallow_profile_write().
 * @error: Receives the cause of a failure.
 *
 * It collects first. The dump of a shared heap has its local heaps too. It loads all of any snapshot.
 *
 * Return: 0, -EBUSY where collection is forbidden, or another negative errno.
 */
FALLOW_API int fallow_heap_dump(struct fallow_thread *thread, const char *path,
				struct fallow_error *error);

FALLOW_END

#endif
