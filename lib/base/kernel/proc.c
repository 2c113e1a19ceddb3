/* SPDX-License-Identifier: MIT */
/* Parses the files of /proc and /sys, without allocating. */
#include "base/kernel/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "base/loader/libc.h"

#define TEXT_MAX (4 * KIB)

int proc_read_pagemap(int pagemap, struct span pages, uint64_t *entries)
{
	const size_t size = pages.size / geometry_page() * sizeof(*entries);
	const size_t offset = (uintptr_t)pages.start / geometry_page() * sizeof(*entries);
	const long got = inject_failure(INJECT_PAGEMAP_READ) ?:
				 sys_call(SYS_pread64, pagemap, entries, size, offset);

	return got < 0 ? (int)got : got == (long)size ? 0 : -EIO;
}

const char *proc_find_line(const char *text, const char *key)
{
	size_t length = strlen(key);

	while (strncmp(text, key, length) != 0) {
		text = strchr(text, '\n');
		if (!text++)
			return NULL;
	}
	return text + length;
}

/* The state of a search for a key at the start of a line. */
struct search {
	const char *key;
	const char *unmatched; /* the rest of the key; NULL in a line that does not match */
	size_t length;
	char value[32];
};

/* Returns whether the line with the key has ended. */
static bool proc_search(struct search *search, char next)
{
	const bool is_found = search->unmatched && !*search->unmatched;

	if (next == '\n')
		search->unmatched = is_found ? search->unmatched : search->key;
	else if (is_found && search->length < sizeof(search->value) - 1)
		search->value[search->length++] = next;
	else if (!is_found && search->unmatched)
		search->unmatched = *search->unmatched == next ? search->unmatched + 1 : NULL;
	return is_found && next == '\n';
}

/* It reads a little at a time, since it runs inside malloc on whatever stack the host has. */
bool proc_read_number(const char *path, const char *key, uint64_t *number)
{
	struct search search = { .key = key, .unmatched = key };
	const int fd = io_open(path, O_RDONLY);
	bool is_over = fd < 0;
	const char *digits;
	char text[256];
	size_t length;

	for (long got; !is_over && (got = sys_call(SYS_read, fd, text, sizeof(text))) > 0;) {
		for (long i = 0; !is_over && i < got; i++)
			is_over = proc_search(&search, text[i]);
	}
	io_close(fd);
	/* strtoull() would read the locale, which may be cold. */
	digits = search.value + strspn(search.value, " \t");
	length = strspn(digits, "0123456789");
	*number = 0;
	for (size_t i = 0; i < length; i++)
		*number = 10 * *number + (uint64_t)(digits[i] - '0');
	return length;
}

int proc_count_word(const char *path, const char *word)
{
	const int fd = io_open(path, O_RDONLY);
	size_t matched = 0;
	char text[2 * KIB];
	int count = 0;
	long got;

	if (fd < 0)
		return fd;
	while ((got = sys_call(SYS_read, fd, text, sizeof(text))) > 0) {
		for (long i = 0; i < got; i++) {
			matched = text[i] == word[matched] ? matched + 1 : text[i] == *word;
			count += !word[matched];
		}
	}
	io_close(fd);
	return got < 0 ? (int)got : count;
}

int proc_visit_entries(int directory, int (*visit)(int directory, const char *name, void *data),
		       void *data)
{
	_Alignas(struct dirent64) char entries[2 * KIB];
	long size;

	while ((size = sys_call(SYS_getdents64, directory, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			const int result = visit(directory, entry->d_name, data);

			if (result)
				return result;
			at += entry->d_reclen;
		}
	}
	return (int)size;
}

bool proc_read_stat(const char *path, enum proc_stat_field field, uint64_t *number)
{
	char text[640];
	const char *value;

	/* The second field is the thread's name, which may hold anything. */
	if (io_read_text(path, text, sizeof(text)) || !(value = strrchr(text, ')')))
		return false;
	for (unsigned int place = 2; value && place < field; place++)
		value = strchr(value + 1, ' ');
	if (value)
		*number = LIBC(strtoull)(value, NULL, 10);
	return value;
}

unsigned int proc_allowed_cpus(void)
{
	unsigned int count = 0;
	char text[TEXT_MAX];
	const char *word;
	char *end;

	if (io_read_text("/proc/thread-self/status", text, sizeof(text)))
		return 0;
	/* The mask is hexadecimal words with commas between. */
	for (word = proc_find_line(text, "Cpus_allowed:"); word;
	     word = *end == ',' ? end + 1 : NULL)
		count += (unsigned int)__builtin_popcountl(LIBC(strtoul)(word, &end, 16));
	return count;
}

unsigned int proc_runnable_threads(void)
{
	char text[128], *slash;

	/* Three averages, then "runnable/all". */
	if (io_read_text("/proc/loadavg", text, sizeof(text)) || !(slash = strchr(text, '/')))
		return UINT_MAX;
	slash = memrchr(text, ' ', (size_t)(slash - text));
	return slash ? (unsigned int)LIBC(strtoul)(slash, NULL, 10) : UINT_MAX;
}

int proc_read_sizes(pid_t thread, struct proc_sizes *sizes)
{
	char path[32] = "/proc/thread-self/statm", text[128], *next;
	int result;

	if (thread)
		(void)LIBC(snprintf)(path, sizeof(path), "/proc/%d/statm", (int)thread);
	result = io_read_text(path, text, sizeof(text));
	if (result)
		return result;
	sizes->mapped = LIBC(strtoull)(text, &next, 10) * geometry_page();
	sizes->resident = LIBC(strtoull)(next, NULL, 10) * geometry_page();
	return sizes->mapped ? 0 : -ESRCH;
}
