/* SPDX-License-Identifier: MIT */
/* Replaces a file's contents, or on failure leaves the old ones. Nothing here allocates. */
#ifndef FALLOW_BASE_FILES_REPLACE_H
#define FALLOW_BASE_FILES_REPLACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* Whether @path is a device, a pipe or the name of an open fd. Those are only appended to. */
bool replace_is_stream(const char *path);

/* The file descriptor that /dev/stdout or /dev/fd/N names, which cannot be opened if it is a socket; or -1. */
int replace_descriptor(const char *path);

/* Whether RLIMIT_FSIZE lets a file have @size bytes. Writing past it raises SIGXFSZ. */
bool replace_allows_size(uint64_t size);

/* Returns 0 or a negative errno. */
PRIVATE_API int fallow_replace_file(const char *path, const char *bytes, size_t size);

#endif
