/* SPDX-License-Identifier: MIT */
/* Formats strings, sizes and times. */
#include "tools/fallowctl/cli/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "tools/fallowctl/cli/command.h"

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return command_require_memory(length < 0 ? NULL : text);
}

static struct short_text text_of(uint64_t count, double step, const char *const *units)
{
	struct short_text result;
	double value = (double)count;
	size_t unit = 0;

	for (; value >= step && units[unit + 1]; unit++)
		value /= step;
	snprintf(result.text, sizeof(result.text), "%.*f %s",
		 unit ? (value < 99.95) + (value < 9.995) : 0, value, units[unit]);
	return result;
}

struct short_text text_of_bytes(uint64_t bytes)
{
	return text_of(bytes, 1024, (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct short_text text_of_time(uint64_t nanoseconds)
{
	return text_of(nanoseconds, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

char *text_find_line(const char *path, const char *prefix, char line[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	char *found = NULL;

	if (!file)
		return NULL;
	while (!found && fgets(line, PATH_MAX, file)) {
		if (text_starts_with(line, prefix))
			found = line + strlen(prefix);
	}
	fclose(file);
	return found;
}
