/* SPDX-License-Identifier: MIT */
/* The pager's crews, one for each node in use. */
#include "uffd/crew.h"

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "uffd/claim.h"
#include "uffd/fill.h"

struct crew {
	struct service_thread thread;
	const struct target *target; /* the first that it was needed for */
	_Atomic bool stopping;
	struct mailbox mailbox;
	struct fills fills;
	struct handler handler;
};

static struct {
	bool huge_pages;
	bool with_handlers;
	bool has_others;
	struct mover mover;
	struct fills fills;
	struct handler handler;
	struct crew *others[TARGETS_MAX];
} crews;

void crews_init(bool huge_pages)
{
	crews.huge_pages = huge_pages;
	crews.with_handlers = false;
	fill_init(&crews.fills, &crews.handler, &crews.mover, TARGET_ANYWHERE);
}

int crews_start(enum fallow_pager_mode mode)
{
	int error;

	if (mode == FALLOW_PAGER_UFFD)
		return mover_open(&crews.mover, crews.huge_pages);
	error = handler_start(&crews.handler, crews.huge_pages);
	crews.with_handlers = !error;
	return error;
}

const struct mover *crews_mover(void)
{
	return &crews.mover;
}

struct handler *crews_handler(void)
{
	return &crews.handler;
}

static void crew_run(struct service_thread *thread)
{
	struct crew *crew = container_of(thread, struct crew, thread);
	struct request request;

	target_attract_thread(crew->target);
	fill_init(&crew->fills, &crew->handler, &crews.mover, crew->target);
	if (crews.with_handlers)
		handler_start(&crew->handler, crews.huge_pages);
	for (;;) {
		mailbox_listen(&crew->mailbox);
		if (relaxed_load(&crew->stopping))
			break;
		while (mailbox_take(&crew->mailbox, &request)) {
			if (request.kind == REQUEST_FILL)
				fill_add(&crew->fills, &request);
			else
				fill_forget(&crew->fills, request.span);
		}
		if (!fill_step(&crew->fills))
			mailbox_sleep(&crew->mailbox, NEVER, load_nap_end(&crew->fills.load));
	}
	fill_finish(&crew->fills);
	handler_stop(&crew->handler);
}

static struct span crew_mapping(struct crew *crew)
{
	return (struct span){ (char *)crew, align_up(sizeof(*crew), geometry_page()) };
}

static struct crew *crew_start(const struct target *target)
{
	struct span mapping = crew_mapping(NULL);
	struct crew *crew;

	if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
		return NULL;
	sys_advise(mapping, MADV_DONTFORK);
	crew = (struct crew *)mapping.start;
	crew->thread = (struct service_thread){ .name = "fallow-node", .run = crew_run };
	crew->target = target;
	if (service_thread_start(&crew->thread)) {
		dispose(mapping);
		return NULL;
	}
	crews.has_others = true;
	return crew;
}

void crews_fill(const struct request *request)
{
	struct crew **crew = &crews.others[request->target->crew];

	if (!load_has_room(request->span.size))
		return;
	if (request->target->crew && !*crew)
		*crew = crew_start(request->target);
	if (*crew)
		mailbox_post(&(*crew)->mailbox, request);
	else
		fill_add(&crews.fills, request);
}

void crews_forget(struct span span)
{
	fill_forget(&crews.fills, span);
	for (size_t i = 0; crews.has_others && i < TARGETS_MAX; i++) {
		if (crews.others[i])
			mailbox_post(&crews.others[i]->mailbox,
				     &(struct request){ .kind = REQUEST_FORGET, .span = span });
	}
}

bool crews_step(void)
{
	return fill_step(&crews.fills);
}

uint64_t crews_nap_end(void)
{
	return load_nap_end(&crews.fills.load);
}

static void crews_drop_others(void)
{
	for (size_t i = 0; crews.has_others && i < TARGETS_MAX; i++)
		crews.others[i] = NULL;
	crews.has_others = false;
}

void crews_stop(void)
{
	for (size_t i = 0; i < TARGETS_MAX; i++) {
		struct crew *crew = crews.others[i];

		if (!crew)
			continue;
		relaxed_store(&crew->stopping, true);
		mailbox_ring(&crew->mailbox);
		service_thread_join(&crew->thread);
		dispose(crew_mapping(crew));
	}
	crews_drop_others();
	fill_finish(&crews.fills);
	handler_stop(&crews.handler);
	mover_close(&crews.mover);
}

void crews_reset_in_child(void)
{
	crews_drop_others();
	handler_reset_in_child(&crews.handler);
	crews.mover.is_open = false;
	claims_reset_in_child();
}
