/* SPDX-License-Identifier: MIT */
/* A crew decodes a run of chunks on every CPU that the process may use. It never allocates, and keeps no thread between runs. */
#ifndef FALLOW_SNAPSHOT_CREW_H
#define FALLOW_SNAPSHOT_CREW_H

#include "service/bare.h"
#include "snapshot/decode.h"

#define CREW_HANDS_MAX 7

struct hand {
	struct bare_thread thread;
	struct crew *crew;
	struct decoder decoder;
};

struct crew {
	struct decoder decoder; /* of the calling thread */
	size_t most_hands;
	size_t hand_count; /* that have decoders */
	struct hand hands[CREW_HANDS_MAX];

	/* The run under way. */
	size_t first, end;
	char *to;
	_Atomic size_t next;
	_Atomic bool has_failed;
};

/* As decoder_open() and decoder_close(). */
int crew_open(struct crew *crew, struct catalog *catalog, const struct bindings *bindings);
void crew_close(struct crew *crew);

/* As decoder_read(), for the chunks from @first up to @end. @to may be NULL if they are only checked. */
int crew_read(struct crew *crew, size_t first, size_t end, size_t horizon, char *to,
	      struct fallow_error *error);

/* For a host's thread: puts the whole image at the base of @bindings, or checks it if that is NULL. */
int crew_read_all(struct catalog *catalog, const struct bindings *bindings,
		  struct fallow_error *error);

#endif
