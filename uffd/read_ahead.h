/* SPDX-License-Identifier: MIT */
/*
 * The read-ahead policy. A fault that continues a sequential stream opens a window of pages to
 * supply before they are touched, in proportion to how much of the stream lies behind the fault.
 */
#ifndef FALLOW_UFFD_READ_AHEAD_H
#define FALLOW_UFFD_READ_AHEAD_H

#include "base/data/span.h"

#define READ_AHEAD_STREAMS_MAX 8

/* A window is @base bytes and @percent of those behind it, in whole granules, up to @most. */
struct read_ahead_bounds {
	size_t granule;
	size_t base;
	size_t percent;
	size_t most;
	size_t slack;	/* how far past a window of over two granules its next fault may lie */
	size_t streams; /* how many are followed at once */
};

struct read_ahead_stream {
	struct span window;
	char *next; /* the first page that has yet to be supplied */
};

/* All zeros is one that never reads ahead. */
struct read_ahead {
	struct read_ahead_bounds bounds;
	size_t next_victim;
	struct read_ahead_stream streams[READ_AHEAD_STREAMS_MAX];
};

/*
 * Opens a window at @fault, a granule's start. @behind is the length of the run of supplied pages
 * before it. A source that keeps no record of those passes 0, for the stream's last window.
 */
struct read_ahead_stream *read_ahead_open(struct read_ahead *ahead, char *fault, size_t behind);

/* A stream that has some of its window left, or NULL. */
struct read_ahead_stream *read_ahead_pending(struct read_ahead *ahead);

/* Takes the next part of the window, up to a multiple of @alignment. */
struct span read_ahead_take(struct read_ahead_stream *stream, size_t alignment);

void read_ahead_check(const struct read_ahead *ahead);

#endif
