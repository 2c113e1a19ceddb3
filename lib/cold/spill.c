/* SPDX-License-Identifier: MIT */
/*
 * Reads and writes the spill files. It bypasses the page cache where it can: otherwise its pages
 * would still count against the process's cgroup, and a write could fail after it had been reported
 * as done.
 */
#include "cold/spill.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/dispose.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/settings.h"
#include "cold/conceal.h"
#include "service/service.h"
#include "store/ring.h"
#include "uffd/retry.h"

#define BACKOFF (5 * SECOND)

struct spill_file {
	bool is_open;
	bool is_private;
	bool is_frozen;
	bool is_inherited;
	int fd;
	int reader; /* for children; or negative */
	size_t segments;
};

static struct {
	bool has_ring;
	bool has_failed;
	bool is_forking;
	uint64_t retry_at;
	struct spill_file files[SPILL_FILES_MAX];
	struct ring ring;
	struct transfer write;
	int write_file;
	struct span buffer;
	struct transfer read; /* which is still in the buffer, unless its size is 0 */
	int read_file;
} spill;

/* Empty if there is to be no file. A child keeps its parent's. */
static char directory[PATH_MAX];

_Atomic int spill_first_error;

static int spill_reopen(int fd)
{
	char path[48] = "/proc/thread-self/fd/", *end = path + strlen(path);

	for (int rest = fd; rest >= 10; rest /= 10)
		end++;
	for (int rest = fd; *end != '/'; rest /= 10)
		*end-- = (char)('0' + rest % 10);
	return io_open(path, O_RDONLY);
}

/* Returns its number. */
static int spill_create(bool is_private)
{
	struct spill_file *file = spill.files;
	int fd = conceal_make_blank(&spill.buffer, spill_segment_size()) ?:
			 inject_failure(INJECT_TMPFILE);

	while (file->is_open && file < spill.files + SPILL_FILES_MAX - 1)
		file++;
	if (!fd)
		fd = file->is_open ? -EMFILE :
				     (int)sys_call(SYS_openat, AT_FDCWD, directory,
						   O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return fd;
	*file = (struct spill_file){ true, is_private, .fd = fd,
				     .reader = is_private ? -1 : spill_reopen(fd) };
	sys_call(SYS_fcntl, file->fd, F_SETFL, O_DIRECT);
	if (file->reader >= 0)
		sys_call(SYS_fcntl, file->reader, F_SETFL, O_DIRECT);
	if (!spill.has_ring)
		ring_open(&spill.ring, fd);
	spill.has_ring = true;
	return (int)(file - spill.files);
}

static void spill_close_file(struct spill_file *file)
{
	if (file->is_open && file->reader != file->fd)
		io_close(file->reader);
	if (file->is_open)
		io_close(file->fd);
	*file = (struct spill_file){ 0 };
}

void spill_open(void)
{
	int result;

	if (!settings.cold_directory.text)
		return;
	result = filename_expand(&settings.cold_directory, FILENAME_OWNED, directory) ?:
			 spill_create(false);
	if (result < 0) {
		message_warn(
			"FALLOW_COLD_DIR: cannot make an unnamed file in %s: %s; cold pages stay in memory",
			error_short_path(directory), message_error(result));
		*directory = '\0';
		return;
	}
	/* A library's first call may bind a symbol, and so read what the loader has from malloc. */
	spill_start_write(result, 0, (struct span){ spill.buffer.start, geometry_page() });
	spill_finish_write();
	spill_drop(result);
}

void spill_close(void)
{
	ring_close(&spill.ring);
	for (size_t i = 0; i < SPILL_FILES_MAX; i++)
		spill_close_file(&spill.files[i]);
	spill_reset_in_child();
}

void spill_reset_in_child(void)
{
	dispose(spill.buffer);
	spill = (typeof(spill)){ 0 };
}

int spill_ring_mappings(void)
{
	return spill.ring.is_open ? RING_MAPPINGS : 0;
}

static void spill_note_failure(int error)
{
	if (!spill.has_failed) {
		spill_first_error = error;
		service_request();
	}
	spill.has_failed = true;
	spill.retry_at = clock_now() + BACKOFF;
}

int spill_choose(bool is_private)
{
	int result;

	if (!*directory || clock_now() < spill.retry_at)
		return -1;
	for (int i = 0; i < SPILL_FILES_MAX; i++) {
		if (spill.files[i].is_open && !spill.files[i].is_frozen &&
		    spill.files[i].is_private == is_private)
			return i;
	}
	result = spill_create(is_private);
	if (result < 0)
		spill_note_failure(result);
	return result < 0 ? -1 : result;
}

/* The ring, for a transfer of @file. */
static struct ring *spill_ring_for(int file)
{
	ASSERT(spill.files[file].is_open);
	spill.ring.file = spill.files[file].fd;
	return &spill.ring;
}

void spill_start_write(int file, uint64_t offset, struct span pages)
{
	ASSERT(!spill.files[file].is_frozen && pages.size <= spill_segment_size() &&
	       !(pages.size % geometry_page()));
	spill.files[file].segments++;
	spill.read.bytes.size = 0;
	spill.write = (struct transfer){ .bytes = pages, .offset = offset, .is_write = true };
	spill.write_file = file;
	ring_start(spill_ring_for(file), &spill.write);
}

static void spill_tidy(struct spill_file *file)
{
	if (!file->is_open || file->segments || spill.is_forking)
		return;
	if (file->is_frozen)
		spill_close_file(file);
	else
		sys_call(SYS_ftruncate, file->fd, 0);
}

void spill_drop(int file)
{
	ASSERT(spill.files[file].segments);
	spill.files[file].segments--;
	spill_tidy(&spill.files[file]);
}

bool spill_is_writing(void)
{
	return ring_is_working_on(&spill.ring, &spill.write);
}

int spill_finish_write(void)
{
	const int result = ring_finish(spill_ring_for(spill.write_file), &spill.write);

	if (result)
		spill_note_failure(result);
	return result;
}

/* The disk gives whole pages. What was not asked for is wiped. */
static int spill_fill_buffer(int file, uint64_t offset, uint64_t end)
{
	const uint64_t first = align_down(offset, geometry_page());
	int result;

	spill.read_file = file;
	spill.read = (struct transfer){
		.bytes = { spill.buffer.start, align_up(end, geometry_page()) - first },
		.offset = first,
	};
	ring_start(spill_ring_for(file), &spill.read);
	result = ring_finish(&spill.ring, &spill.read);
	memset(spill.buffer.start, 0, offset - first);
	memset(spill.buffer.start + (end - first), 0, spill.read.bytes.size - (end - first));
	spill.read.bytes =
		(struct span){ spill.buffer.start + (offset - first), result ? 0 : end - offset };
	spill.read.offset = offset;
	return result;
}

int spill_read(int file, uint64_t offset, uint64_t horizon, struct span *bytes)
{
	const uint64_t end = offset + bytes->size;
	int result = 0;

	if (file != spill.read_file || offset < spill.read.offset ||
	    end > spill.read.offset + spill.read.bytes.size)
		result = spill_fill_buffer(file, offset, horizon);
	/* The error may pass, or may lie in the part that was only read ahead. */
	for (unsigned int failures = 0; result && retry_again(&failures, result, RETRY_BRIEF);)
		result = spill_fill_buffer(file, offset, end);
	if (!result)
		bytes->start = spill.read.bytes.start + (offset - spill.read.offset);
	return result;
}

bool spill_is_inherited(int file)
{
	return spill.files[file].is_inherited;
}

/* The smallest goes first. An inherited file is as likely to be kept by its maker. */
bool spill_wants_emptying(int file)
{
	const struct spill_file *smallest = NULL;
	size_t count = 0;

	for (const struct spill_file *each = spill.files; each < spill.files + SPILL_FILES_MAX;
	     each++) {
		count += each->is_open;
		if (each->is_frozen && !each->is_inherited &&
		    (!smallest || each->segments < smallest->segments))
			smallest = each;
	}
	return count > SPILL_FILES_MAX / 4 && smallest == &spill.files[file];
}

bool spill_begin_fork(int fds[SPILL_FILES_MAX])
{
	bool is_possible = true;

	spill.is_forking = true;
	for (size_t i = 0; i < SPILL_FILES_MAX; i++) {
		struct spill_file *file = &spill.files[i];
		const bool is_needed = file->segments && !file->is_private;

		file->is_frozen |= is_needed;
		fds[i] = is_needed ? file->reader : -1;
		is_possible &= !is_needed || file->reader >= 0;
	}
	return is_possible;
}

void spill_end_fork(void)
{
	spill.is_forking = false;
	for (size_t i = 0; i < SPILL_FILES_MAX; i++) {
		if (spill.files[i].is_frozen)
			spill_tidy(&spill.files[i]);
	}
}

void spill_inherit(const int fds[SPILL_FILES_MAX])
{
	spill = (typeof(spill)){ .is_forking = true, .buffer = spill.buffer };
	for (size_t i = 0; i < SPILL_FILES_MAX; i++) {
		if (fds[i] >= 0)
			spill.files[i] = (struct spill_file){ .is_open = true,
							      .is_frozen = true,
							      .is_inherited = true,
							      .fd = fds[i],
							      .reader = fds[i] };
	}
}

void spill_claim(int file)
{
	spill.files[file].segments++;
}

void spill_check(bool awaits_write)
{
	REQUIRE(awaits_write == (spill.write.state != TRANSFER_IDLE));
	REQUIRE(spill.has_ring || !(awaits_write || spill.ring.is_open));
	REQUIRE(spill.read.state == TRANSFER_IDLE && spill.read.bytes.size <= spill.buffer.size);
}
