/* SPDX-License-Identifier: MIT */
/*
 * Reads and writes the spill file. It bypasses the page cache where it can: otherwise its pages
 * would still count against the process's cgroup, and a write could fail after it had been reported
 * as done.
 */
#include "cold/spill.h"

#include <fcntl.h>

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

static struct {
	bool is_open;
	bool has_failed;
	uint64_t retry_at;
	struct ring ring;
	struct transfer write;
	struct span buffer;
	struct transfer read; /* which is still in the buffer, unless its size is 0 */
} spill;

_Atomic int spill_first_error;

static int spill_create(const char *directory)
{
	const int failure = inject_failure(INJECT_TMPFILE);
	const int file = failure ? failure :
				   (int)sys_call(SYS_openat, AT_FDCWD, directory,
						 O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (file >= 0)
		sys_call(SYS_fcntl, file, F_SETFL, O_DIRECT);
	return file;
}

void spill_open(void)
{
	char directory[PATH_MAX] = "";
	int result;

	if (!settings.cold_directory.text)
		return;
	result = filename_expand(&settings.cold_directory, FILENAME_OWNED, directory);
	if (!result)
		result = conceal_grow(&spill.buffer, spill_segment_size());
	if (!result)
		result = spill_create(directory);
	if (result < 0) {
		message_warn(
			"FALLOW_COLD_DIR: cannot make an unnamed file in %s: %s; cold pages stay in memory",
			error_short_path(directory), message_error(result));
		return;
	}
	ring_open(&spill.ring, result);
	spill.is_open = true;
	/* A library's first call may bind a symbol, and so read what the loader has from malloc. */
	spill_start_write(0, (struct span){ spill.buffer.start, geometry_page() });
	spill_finish_write();
}

void spill_close(void)
{
	if (spill.is_open) {
		ring_close(&spill.ring);
		io_close(spill.ring.file);
	}
	dispose(spill.buffer);
	spill_reset_in_child();
}

void spill_reset_in_child(void)
{
	spill = (typeof(spill)){ 0 };
}

int spill_ring_mappings(void)
{
	return spill.ring.is_open ? RING_MAPPINGS : 0;
}

bool spill_is_willing(void)
{
	return spill.is_open && clock_now() >= spill.retry_at;
}

void spill_start_write(uint64_t offset, struct span pages)
{
	ASSERT(spill.is_open && pages.size <= spill_segment_size() &&
	       !(pages.size % geometry_page()));
	spill.read.bytes.size = 0;
	spill.write = (struct transfer){ .bytes = pages, .offset = offset, .is_write = true };
	ring_start(&spill.ring, &spill.write);
}

bool spill_is_writing(void)
{
	return ring_is_working_on(&spill.ring, &spill.write);
}

int spill_finish_write(void)
{
	const int result = ring_finish(&spill.ring, &spill.write);

	if (!result)
		return 0;
	if (!spill.has_failed) {
		spill_first_error = result;
		service_request();
	}
	spill.has_failed = true;
	spill.retry_at = clock_now() + BACKOFF;
	return result;
}

static int spill_fill_buffer(uint64_t offset, uint64_t end)
{
	const uint64_t first = align_down(offset, geometry_page());
	int result;

	spill.read = (struct transfer){
		.bytes = { spill.buffer.start, align_up(end, geometry_page()) - first },
		.offset = first,
	};
	ring_start(&spill.ring, &spill.read);
	result = ring_finish(&spill.ring, &spill.read);
	if (result)
		spill.read.bytes.size = 0;
	return result;
}

int spill_read(uint64_t offset, uint64_t horizon, struct span *bytes)
{
	const uint64_t end = offset + bytes->size;
	int result = 0;

	if (offset < spill.read.offset || end > spill.read.offset + spill.read.bytes.size)
		result = spill_fill_buffer(offset, horizon);
	/* The error may pass, or may lie in the part that was only read ahead. */
	for (unsigned int failures = 0; result && retry_again(&failures, result, RETRY_BRIEF);)
		result = spill_fill_buffer(offset, end);
	if (!result)
		bytes->start = spill.buffer.start + (offset - spill.read.offset);
	return result;
}

void spill_empty(void)
{
	if (spill.is_open)
		sys_call(SYS_ftruncate, spill.ring.file, 0);
}

void spill_check(bool awaits_write)
{
	REQUIRE(awaits_write == (spill.write.state != TRANSFER_IDLE));
	REQUIRE(spill.is_open || !(awaits_write || spill.ring.is_open));
	REQUIRE(spill.read.state == TRANSFER_IDLE && spill.read.bytes.size <= spill.buffer.size);
}
