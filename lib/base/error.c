/* SPDX-License-Identifier: MIT */
/* Fills in a caller's struct fallow_error. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
