/* SPDX-License-Identifier: MIT */
/* Copies a profile store that may be growing, from a process's memory or from its server. */
#include "dump/copy.h"

#include <string.h>

#include "base/files/io.h"
#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "dump/stats_client.h"

/* The profile store may move while it is being copied, but it doubles each time. */
#define COPY_TRIES 8

/* Zeros after the copy end its last string, however torn that is. */
#define COPY_SLACK (2 * sizeof(uint64_t))

void copy_free(struct profile_store *copy)
{
	dispose(copy->mapping);
	copy->mapping = (struct span){ 0 };
}

/* Replaces the other process's mapping in @copy with a new one. @result is that of reading @copy. */
static int copy_make_room(struct profile_store *copy, int result)
{
	copy->mapping = (struct span){ 0 };
	if (result || !copy->interval)
		return result ? result : -ENODATA;
	copy->used = size_min(copy->used, PROFILE_STORE_SIZE_MAX);
	copy->moment_count = size_min(copy->moment_count, PROFILE_STORE_MOMENTS);
	return sys_resize(&copy->mapping, copy->used + COPY_SLACK);
}

static struct span copy_bytes(const struct profile_store *copy)
{
	return (struct span){ copy->mapping.start, copy->used };
}

static int copy_from_memory(struct profile_store *copy, const struct process *process)
{
	int result = PROCESS_READ(process, copy, process->descriptor.profile_store);
	const struct span there = copy->mapping;
	const struct profile_store *original = process->descriptor.profile_store;
	struct span after;
	uint64_t interval;

	if ((result = copy_make_room(copy, result)) ||
	    (result = process_read(process, copy_bytes(copy), there.start)) ||
	    (result = PROCESS_READ(process, &after, &original->mapping)) ||
	    (result = PROCESS_READ(process, &interval, &original->interval)))
		return result;
	return interval && after.start == there.start ? 0 : -EFAULT;
}

static int copy_from_server(struct profile_store *copy, pid_t pid)
{
	const int connection = stats_client_ask(pid, STATS_PROFILE_STORE);
	int result;

	if (connection < 0)
		return connection;
	result = copy_make_room(copy, stats_client_receive(connection, SPAN_OF(copy)));
	if (!result)
		result = stats_client_receive(connection, copy_bytes(copy));
	io_close(connection);
	return result;
}

/* Only its head is kept mapped, since the watcher may hold thousands. */
int copy_from_mirror(struct profile_store *copy, struct mirror_view mirror)
{
	struct span whole = { .start = (char *)mirror.head };
	int result;

	*copy = mirror.head->store;
	whole.size = copy->used = size_min(copy->used, mirror.file_size);
	if ((result = copy_make_room(copy, 0)) || (result = sys_alias(whole, &whole.start)))
		return result;
	memcpy(copy->mapping.start, whole.start, copy->used);
	return sys_unmap(whole);
}

int copy_profile_store(struct profile_store *copy, const struct process *process)
{
	int result = -EFAULT;

	copy->mapping = (struct span){ 0 };
	if (process->through_server)
		return copy_from_server(copy, process->pid);
	for (size_t tries = 0; result == -EFAULT && tries < COPY_TRIES; tries++) {
		copy_free(copy);
		result = copy_from_memory(copy, process);
	}
	return result;
}
