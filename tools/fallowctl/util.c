// SPDX-License-Identifier: MIT
/* Library calls whose only failure is a lack of memory, which ends the command. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "util.h"

char *xformat(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		command_fail(EXIT_FAILURE, "out of memory");
	return text;
}

void *xreallocarray(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count ? count : 1, size);
	if (!array)
		command_fail(EXIT_FAILURE, "out of memory");
	return array;
}

void xsetenv(const char *name, const char *value)
{
	if (setenv(name, value, true))
		command_fail(EXIT_FAILURE, "cannot set %s: %m", name);
}
