/* SPDX-License-Identifier: MIT */
/* Mends checksums, by the format's description rather than by the library's code. */
#include "selftests/snapshot/support/forge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "selftests/snapshot/support/sample.h"

enum {
	AT_TABLES_OFFSET = 24,
	AT_TABLES_CHECKSUM = 32,
	AT_CHUNK_COUNT = 80,
	AT_CHECKSUM = 96,
	HEADER_SIZE = 104,
	CHUNK_ENTRY_SIZE = 16,
};

static uint64_t forge_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static void forge_checksum(uint8_t *at, const uint8_t *bytes, size_t size)
{
	memcpy(at, &(uint64_t){ XXH3_64bits(bytes, size) }, sizeof(uint64_t));
}

static void forge_tables(uint8_t *file, size_t size, size_t tables)
{
	const size_t chunks = (uint32_t)forge_word(file + AT_CHUNK_COUNT);

	for (size_t i = 0; i < chunks && chunks <= (size - tables) / CHUNK_ENTRY_SIZE; i++) {
		uint8_t *entry = file + tables + i * CHUNK_ENTRY_SIZE;
		const uint64_t start = forge_word(entry);
		const uint64_t end = i + 1 < chunks ? forge_word(entry + CHUNK_ENTRY_SIZE) : tables;

		if (start <= end && end <= size)
			forge_checksum(entry + 8, file + start, end - start);
	}
	forge_checksum(file + AT_TABLES_CHECKSUM, file + tables, size - tables);
}

void forge_checksums(uint8_t *file, size_t size)
{
	if (size < HEADER_SIZE)
		return;
	if (forge_word(file + AT_TABLES_OFFSET) <= size)
		forge_tables(file, size, forge_word(file + AT_TABLES_OFFSET));
	forge_checksum(file + AT_CHECKSUM, file, AT_CHECKSUM);
}

static void forge_read_name(enum fallow_snapshot_name kind, const char *name, void *total)
{
	*(size_t *)total += kind + strlen(name);
}

static bool forge_open(const char *path)
{
	struct fallow_snapshot_info info = { .size = sizeof(info) };
	struct fallow_error error = { 0 };
	struct fallow_snapshot *snapshot;
	struct sample sample;
	size_t total = 0;
	const bool is_listed = !fallow_snapshot_inspect(path, &info, forge_read_name, &total, NULL);
	const bool is_whole = !fallow_snapshot_verify(path, NULL);

	sample_begin(&sample);
	sample.options.eager = true;
	snapshot = fallow_snapshot_open(sample.thread, path, &sample.options, &error);
	if (snapshot)
		fallow_snapshot_find(snapshot, "list", &(fallow_value){ 0 });
	sample_end(&sample);
	if ((snapshot && !is_whole) || (is_whole && !is_listed) || !snapshot == !error.code)
		abort();
	return snapshot;
}

bool forge_try(const uint8_t *bytes, size_t size)
{
	const int file = memfd_create("forged", MFD_CLOEXEC);
	uint8_t *copy = malloc(size + 1);
	char path[32];
	bool opened;

	if (file < 0 || !copy)
		abort();
	forge_checksums(memcpy(copy, bytes, size), size);
	if (write(file, copy, size) != (ssize_t)size)
		abort();
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	opened = forge_open(path);
	close(file);
	free(copy);
	return opened;
}
