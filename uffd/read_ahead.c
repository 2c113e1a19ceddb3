// SPDX-License-Identifier: MIT
/* Recognises sequential streams of faults, and sizes their windows. */
#include "uffd/read_ahead.h"

#include "base/kernel/geometry.h"
#include "base/message.h"

/* Pages that were present already may lie between a window and the stream's next fault. */
static bool read_ahead_continues(const struct read_ahead_bounds *bounds, struct span window,
				 const char *fault)
{
	const size_t slack = window.size > 2 * bounds->granule ? bounds->slack : 0;

	return window.size && fault > window.start && fault <= span_end(window) + slack;
}

struct read_ahead_stream *read_ahead_open(struct read_ahead *ahead, char *fault, size_t behind)
{
	const struct read_ahead_bounds *bounds = &ahead->bounds;
	struct read_ahead_stream *stream = ahead->streams, *const end = stream + bounds->streams;
	size_t size;

	ASSERT(bounds->streams);
	while (stream < end && !read_ahead_continues(bounds, stream->window, fault))
		stream++;
	if (stream == end)
		stream = &ahead->streams[ahead->next_victim++ % bounds->streams];
	else if (!behind)
		behind = stream->window.size;
	size = align_down(bounds->base + behind * bounds->percent / 100, bounds->granule);
	size = size_clamp(size, bounds->granule, bounds->most);
	/* A long window ends between units, so that the next can start with a huge page. */
	if (size > geometry_unit())
		size = (size_t)(address_down(fault + size, geometry_unit()) - fault);
	*stream = (struct read_ahead_stream){ { fault, size }, fault };
	return stream;
}

struct read_ahead_stream *read_ahead_pending(struct read_ahead *ahead)
{
	for (size_t i = 0; i < ahead->bounds.streams; i++) {
		if (span_contains(ahead->streams[i].window, ahead->streams[i].next))
			return &ahead->streams[i];
	}
	return NULL;
}

struct span read_ahead_take(struct read_ahead_stream *stream, size_t alignment)
{
	const struct span part =
		span_common(stream->window,
			    span_between(stream->next, address_up(stream->next + 1, alignment)));

	ASSERT(part.size);
	stream->next = span_end(part);
	return part;
}

void read_ahead_check(const struct read_ahead *ahead)
{
	REQUIRE(ahead->bounds.streams <= READ_AHEAD_STREAMS_MAX);
	for (size_t i = 0; i < ahead->bounds.streams; i++) {
		const struct span window = ahead->streams[i].window;

		REQUIRE(!(((uintptr_t)window.start | window.size) % ahead->bounds.granule));
		REQUIRE(window.size <= ahead->bounds.most + ahead->bounds.slack);
		REQUIRE((uintptr_t)ahead->streams[i].next - (uintptr_t)window.start <= window.size);
	}
}
