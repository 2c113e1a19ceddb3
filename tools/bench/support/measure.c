// SPDX-License-Identifier: MIT
/* Reads a workload's resident memory and reports its metrics. */
#include "measure.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static double measure_mib(const char *label)
{
	static const char path[] = "/proc/self/smaps_rollup";
	int file = open(path, O_RDONLY | O_CLOEXEC);
	const char *field;
	char text[1024];
	ssize_t length;

	if (file < 0)
		workload_fail("cannot open %s: %s", path, strerror(errno));
	length = read(file, text, sizeof(text) - 1);
	if (length < 0)
		workload_fail("cannot read %s: %s", path, strerror(errno));
	close(file);
	text[length] = '\0';

	field = strstr(text, label);
	if (!field)
		workload_fail("%s has no %s line", path, label + 1);
	return (double)strtoul(field + strlen(label), NULL, 10) / 1024;
}

double measure_resident_mib(void)
{
	return measure_mib("\nRss:");
}

double measure_proportional_mib(void)
{
	return measure_mib("\nPss:");
}

double measure_anonymous_mib(void)
{
	return measure_mib("\nAnonymous:");
}

void measure_report(const char *metric, double value)
{
	const char *path = getenv("COMPARE_METRICS");
	int file = STDOUT_FILENO;

	if (path)
		file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (file < 0 || dprintf(file, "%s %.9f\n", metric, value) < 0)
		workload_fail("cannot report %s: %s", metric, strerror(errno));
	if (path)
		close(file);
}
