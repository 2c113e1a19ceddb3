/* SPDX-License-Identifier: MIT */
/* Fills in a caller's struct fallow_error. */
#ifndef FALLOW_BASE_ERROR_H
#define FALLOW_BASE_ERROR_H

#include <fallow/error.h>

#include "base/compiler.h"

/* @code is a negative errno, and is returned. @error may be NULL. */
COLD int error_set(struct fallow_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The end of @path, short enough to leave a message room for its cause. */
const char *error_short_path(const char *path);

#endif
