/* SPDX-License-Identifier: MIT */
/* What the collector says, and libgc's functions for printing. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libgc/libgc.h"

#define LINE_MAX_BYTES 512

GC_API void GC_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
GC_API void GC_err_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
GC_API void GC_log_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs @call on the function's further arguments, as "rest". */
#define WITH_REST(format, call)         \
	do {                            \
		va_list rest;           \
                                        \
		va_start(rest, format); \
		(void)(call);           \
		va_end(rest);           \
	} while (0)

void libgc_complain(const char *format, ...)
{
	char line[LINE_MAX_BYTES];

	WITH_REST(format, vsnprintf(line, sizeof(line), format, rest));
	dprintf(STDERR_FILENO, "fallow: %s\n", line);
}

void libgc_abort(const char *format, ...)
{
	char line[LINE_MAX_BYTES];

	WITH_REST(format, vsnprintf(line, sizeof(line), format, rest));
	libgc_complain("%s", line);
	GC_on_abort(line);
	abort();
}

void GC_abort_on_oom(void)
{
	libgc_complain("the collected heap is out of memory");
	GC_on_abort(NULL);
	exit(EXIT_FAILURE);
}

void GC_printf(const char *format, ...)
{
	WITH_REST(format, vdprintf(libgc.out, format, rest));
}

void GC_err_printf(const char *format, ...)
{
	WITH_REST(format, vdprintf(libgc.errors, format, rest));
}

void GC_log_printf(const char *format, ...)
{
	WITH_REST(format, vdprintf(libgc.log, format, rest));
}

void GC_set_log_fd(int descriptor)
{
	libgc.log = descriptor;
}

void GC_ignore_warn_proc(UNUSED char *format, UNUSED GC_word argument)
{
}
