/* SPDX-License-Identifier: MIT */
/* A queue of windows on a file. A part that spans two is assembled in a buffer after the windows. */
#include "store/input.h"

#include <string.h>

#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "base/message.h"

#define WINDOW_SIZE (256 * KIB)

int input_open(struct input *input, int file, bool reads_ahead)
{
	struct span mapping = { .size = RING_DEPTH * WINDOW_SIZE + INPUT_PART_MAX };
	const int result = sys_map(&mapping, SYS_PLACE_ANYWHERE);

	*input = (struct input){ 0 };
	if (result)
		return result;
	sys_advise(mapping, MADV_DONTFORK);
	input->mapping = mapping;
	input->ring.file = file;
	if (reads_ahead)
		ring_open(&input->ring, file);
	return 0;
}

static struct transfer *input_window(struct input *input, size_t index)
{
	return &input->windows[(input->first + index) % RING_DEPTH];
}

static uint64_t input_window_end(const struct transfer *window)
{
	return window->offset + window->bytes.size;
}

static void input_drop_first(struct input *input)
{
	ASSERT(input->count);
	ring_finish(&input->ring, input_window(input, 0));
	input->first = --input->count ? (input->first + 1) % RING_DEPTH : 0;
}

void input_close(struct input *input)
{
	while (input->count)
		input_drop_first(input);
	ring_close(&input->ring);
	dispose(input->mapping);
	input->mapping.size = 0;
}

static void input_extend(struct input *input, uint64_t offset, uint64_t horizon)
{
	if (input->count)
		offset = input_window_end(input_window(input, input->count - 1));
	for (; input->count < RING_DEPTH && offset < horizon; input->count++) {
		struct transfer *window = input_window(input, input->count);

		*window = (struct transfer){
			.bytes = { input->mapping.start +
					   (size_t)(window - input->windows) * WINDOW_SIZE,
				   size_min(WINDOW_SIZE, horizon - offset) },
			.offset = offset,
		};
		ring_start(&input->ring, window);
		offset = input_window_end(window);
	}
}

/* Reads just @part. A window can fail on bytes that nobody wants, so only this read's error counts. */
static int input_read_alone(struct input *input, uint64_t offset, struct span *part)
{
	struct transfer transfer = { .offset = offset, .state = TRANSFER_DEFERRED };

	part->start = span_end(input->mapping) - INPUT_PART_MAX;
	transfer.bytes = *part;
	return ring_finish(&input->ring, &transfer);
}

static int input_gather(struct input *input, uint64_t offset, struct span *part)
{
	char *whole = span_end(input->mapping) - INPUT_PART_MAX;

	for (size_t index = 0, done = 0; done < part->size; index++) {
		struct transfer *window = input_window(input, index);
		const int result =
			index < input->count ? ring_finish(&input->ring, window) : -ENODATA;
		size_t size;

		if (result)
			return result;
		part->start = window->bytes.start + (offset + done - window->offset);
		size = size_min(part->size - done, input_window_end(window) - (offset + done));
		if (size == part->size)
			return 0;
		memcpy(whole + done, part->start, size);
		done += size;
	}
	part->start = whole;
	return 0;
}

int input_read(struct input *input, uint64_t offset, uint64_t horizon, struct span *part)
{
	const bool is_queued = input->count && offset >= input_window(input, 0)->offset &&
			       offset < input_window_end(input_window(input, input->count - 1));

	ASSERT(input->mapping.size && part->size <= INPUT_PART_MAX);
	/* An isolated read leaves the queue alone, for the sequential reads that it has interrupted. */
	if (!is_queued && horizon <= offset + part->size)
		return input_read_alone(input, offset, part);
	while (input->count && (!is_queued || input_window_end(input_window(input, 0)) <= offset))
		input_drop_first(input);
	input_extend(input, offset, size_max(horizon, offset + part->size));
	if (!input_gather(input, offset, part))
		return 0;
	while (input->count)
		input_drop_first(input);
	return input_read_alone(input, offset, part);
}
