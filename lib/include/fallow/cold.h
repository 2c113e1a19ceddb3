/* SPDX-License-Identifier: MIT */
/* Cold pages: memory that FALLOW_COLD keeps compressed until it is touched again. */
#ifndef FALLOW_COLD_H
#define FALLOW_COLD_H

#include <sys/types.h>

#include <fallow/api.h>
#include <fallow/error.h>

/**
 * fallow_cold_trim() - Compress a process's memory now, however recently it was used.
 * @pid: The process, or 0 for this one. It must have been started with FALLOW_COLD, and the caller
 *	needs the same rights as for fallow_inspect().
 * @error: Receives the cause of a failure.
 *
 * Waits until that is done. The process runs on meanwhile, and gets back whatever it touches.
 *
 * Return: 0; -EOPNOTSUPP if its cold pages are off; -EAGAIN if Fallow's threads are not running in
 * it; or as fallow_inspect().
 */
FALLOW_API int fallow_cold_trim(pid_t pid, struct fallow_error *error);

#endif
