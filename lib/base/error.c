/* SPDX-License-Identifier: MIT */
/* Formats the messages of errors. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define PATH_SHOWN_MAX 110

int error_set(struct fallow_error *error, int code, const char *format, ...)
{
	va_list values;

	if (!error)
		return code;
	error->code = -code;
	va_start(values, format);
	(void)vsnprintf(error->message, sizeof(error->message), format, values);
	va_end(values);
	return code;
}

const char *error_short_path(const char *path)
{
	return path + size_excess(strlen(path), PATH_SHOWN_MAX);
}
