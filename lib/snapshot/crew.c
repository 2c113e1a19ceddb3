/* SPDX-License-Identifier: MIT */
/*
 * The hands are bare threads, since the thread that awaits a chunk may hold any lock that starting another would need.
 * They would miss a change of user, and a handler's fork would lack them, so the caller takes no signal meanwhile.
 */
#include "snapshot/crew.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"

/* Starting and joining a thread takes about as long as one chunk. */
#define CHUNKS_FOR_A_HAND 4
#define RUN_CHUNKS 128

int crew_open(struct crew *crew, struct catalog *catalog, const struct bindings *bindings)
{
	const bool is_worthwhile = (catalog->header.flags & FORMAT_COMPRESSED) &&
				   catalog->header.chunk_count >= 2 * CHUNKS_FOR_A_HAND;

	crew->hand_count = 0;
	crew->most_hands = is_worthwhile && !SANITIZED && settings.pager != SETTINGS_PAGER_OFF &&
					   !seccomp_is_active() &&
					   sys_call(SYS_sched_getscheduler, 0) == SCHED_OTHER ?
				   size_min(size_excess(proc_allowed_cpus(), 1), CREW_HANDS_MAX) :
				   0;
	return decoder_open(&crew->decoder, catalog, bindings, true);
}

void crew_close(struct crew *crew)
{
	while (crew->hand_count)
		decoder_close(&crew->hands[--crew->hand_count].decoder);
	decoder_close(&crew->decoder);
}

static int crew_read_one(const struct crew *crew, struct decoder *decoder, size_t chunk,
			 size_t horizon, struct fallow_error *error)
{
	return decoder_read(decoder, chunk, size_max(horizon, chunk + 1),
			    crew->to ? crew->to + (chunk - crew->first) * FORMAT_CHUNK :
				       decoder->scratch.start,
			    error);
}

static void crew_work(struct crew *crew, struct decoder *decoder, size_t horizon)
{
	for (size_t chunk; !crew->has_failed && (chunk = crew->next++) < crew->end;) {
		if (crew_read_one(crew, decoder, chunk, horizon, NULL))
			crew->has_failed = true;
	}
}

static void crew_run_hand(struct bare_thread *thread)
{
	struct hand *hand = container_of(thread, struct hand, thread);

	crew_work(hand->crew, &hand->decoder, 0);
}

static bool crew_start_hand(struct crew *crew, size_t index)
{
	struct hand *hand = &crew->hands[index];

	if (index == crew->hand_count &&
	    decoder_open(&hand->decoder, crew->decoder.catalog, crew->decoder.bindings, false))
		return false;
	crew->hand_count += index == crew->hand_count;
	hand->crew = crew;
	hand->thread.run = crew_run_hand;
	return !bare_thread_start(&hand->thread);
}

/* Returns false if any chunk has failed. */
static bool crew_read_together(struct crew *crew, size_t hands, size_t horizon)
{
	const uint64_t all = UINT64_MAX;
	size_t started = 0;
	uint64_t blocked;

	crew->next = crew->first;
	crew->has_failed = false;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	while (started < hands && crew_start_hand(crew, started))
		started++;
	crew_work(crew, &crew->decoder, horizon);
	while (started)
		bare_thread_join(&crew->hands[--started].thread);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	return !crew->has_failed;
}

/* After a failure the caller goes through them alone, and so reports the first. */
int crew_read(struct crew *crew, size_t first, size_t end, size_t horizon, char *to,
	      struct fallow_error *error)
{
	const size_t hands =
		size_min(crew->most_hands, size_excess((end - first) / CHUNKS_FOR_A_HAND, 1));
	int result = 0;

	crew->first = first;
	crew->end = end;
	crew->to = to;
	if (hands && !seccomp_is_expected() && crew_read_together(crew, hands, horizon))
		return 0;
	for (size_t chunk = first; !result && chunk < end; chunk++)
		result = crew_read_one(crew, &crew->decoder, chunk, horizon, error);
	return result;
}

int crew_read_all(struct catalog *catalog, const struct bindings *bindings,
		  struct fallow_error *error)
{
	const size_t count = catalog->header.chunk_count;
	int result = catalog_prepare(catalog, error);
	struct crew *crew = result ? NULL : malloc(sizeof(*crew));

	bare_thread_prepare();
	if (!result && (result = crew ? crew_open(crew, catalog, bindings) : -ENOMEM))
		catalog_blame(catalog, error, result, "there is no memory to read it");
	if (!result) {
		for (size_t i = 0; !result && i < count; i += RUN_CHUNKS)
			result = crew_read(
				crew, i, size_min(i + RUN_CHUNKS, count), count,
				bindings ? (char *)bindings->base + i * FORMAT_CHUNK : NULL, error);
		crew_close(crew);
	}
	free(crew);
	return result;
}
