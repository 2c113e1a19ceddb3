// SPDX-License-Identifier: MIT
/* Arguments, failure, tables, sleep and threads for the workloads. */
#include "workload.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void workload_fail(const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s: ", program_invocation_short_name);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_exit(EXIT_FAILURE);
}

void workload_expect_arguments(int argc, int count, const char *usage)
{
	if (argc != count + 1)
		workload_fail("expected the arguments %s", usage);
}

size_t workload_number(const char *text, size_t least, size_t most)
{
	unsigned long value;
	char *end;

	errno = 0;
	value = strtoul(text, &end, 10);
	if (errno || end == text || *end || value < least || value > most)
		workload_fail("'%s' is not a number from %zu to %zu", text, least, most);
	return value;
}

void *workload_map_table(size_t count)
{
	void *table = mmap(NULL, count * sizeof(void *), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		workload_fail("cannot map a table of %zu pointers: %s", count, strerror(errno));
	return table;
}

void workload_sleep(unsigned int seconds)
{
	while (seconds)
		seconds = sleep(seconds);
}

void workload_run_threads(void *(*body)(void *), void *states, size_t state_size, size_t count)
{
	pthread_t threads[WORKLOAD_MAX_THREADS];

	for (size_t i = 0; i < count; i++) {
		int error =
			pthread_create(&threads[i], NULL, body, (char *)states + i * state_size);

		if (error)
			workload_fail("cannot start a thread: %s", strerror(error));
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}
