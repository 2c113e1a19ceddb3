// SPDX-License-Identifier: MIT
/* Library calls whose only failure is a lack of memory, which ends the command; and quantities. */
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

static struct quantity quantity_of(uint64_t count, double step, const char *const *units)
{
	struct quantity quantity;
	double value = (double)count;
	size_t unit = 0;

	for (; value >= step && units[unit + 1]; unit++)
		value /= step;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s",
		 unit ? (value < 99.95) + (value < 9.995) : 0, value, units[unit]);
	return quantity;
}

struct quantity quantity_of_bytes(uint64_t bytes)
{
	return quantity_of(bytes, 1024,
			   (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct quantity quantity_of_time(uint64_t nanoseconds)
{
	return quantity_of(nanoseconds, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}
