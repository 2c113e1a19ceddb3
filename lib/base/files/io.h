/* SPDX-License-Identifier: MIT */
/* Plain file I/O. Each call returns a negative errno, and is safe inside malloc. */
#ifndef FALLOW_BASE_FILES_IO_H
#define FALLOW_BASE_FILES_IO_H

#include "base/compiler.h"
#include "base/kernel/syscall.h"

/* Adds O_CLOEXEC. It fails on a thread of Fallow's that shares the host's fd table. */
int io_open(const char *path, int flags);
void io_close(int fd); /* does nothing for a negative @fd */
int io_write_all(int fd, const char *bytes, size_t size);

/* Reads the start of a file into @text, with a terminating NUL. */
int io_read_text(const char *path, char *text, size_t capacity);

#endif
