// SPDX-License-Identifier: MIT
/* Starts, feeds and stops the node workers. */
#include "uffd/node_worker.h"

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "uffd/mover.h"

struct node_worker {
	struct service_thread thread;
	struct node_worker *next;
	const struct target *target; /* the first that it was needed for */
	_Atomic bool is_stopping;
	struct mailbox mailbox;
	struct fill_queue queue;
};

struct fill_queue node_worker_default_queue;

static struct {
	bool huge_pages;
	bool answer_faults;
	struct node_worker *first;
} workers;

int node_worker_set_mode(enum fallow_pager_mode mode, bool huge_pages)
{
	const int error = mode == FALLOW_PAGER_UFFD ?
				  mover_open(huge_pages) :
				  zeros_start(&node_worker_default_queue.zeros, huge_pages);

	ASSERT(mode >= FALLOW_PAGER_UFFD && !workers.first);
	workers.huge_pages = huge_pages;
	workers.answer_faults = mode == FALLOW_PAGER_FAULTS && !error;
	return error;
}

static void node_worker_run(struct service_thread *thread)
{
	struct node_worker *worker = container_of(thread, struct node_worker, thread);
	struct request request;

	target_attract_thread(worker->target);
	fill_init(&worker->queue, worker->target);
	if (workers.answer_faults)
		zeros_start(&worker->queue.zeros, workers.huge_pages);
	for (;;) {
		mailbox_listen(&worker->mailbox);
		if (relaxed_load(&worker->is_stopping))
			break;
		while (mailbox_take(&worker->mailbox, &request)) {
			if (request.kind == REQUEST_FILL)
				fill_add(&worker->queue, &request);
			else
				fill_forget(&worker->queue, request.span);
		}
		if (!fill_step(&worker->queue))
			mailbox_sleep(&worker->mailbox, NEVER, load_nap_end(&worker->queue.load));
	}
	fill_finish(&worker->queue);
}

static struct span node_worker_mapping(struct node_worker *worker)
{
	return (struct span){ (char *)worker, align_up(sizeof(*worker), geometry_page()) };
}

/* The worker for @target's node, which is started if need be; or NULL. */
static struct node_worker *node_worker_for(const struct target *target)
{
	struct span mapping = node_worker_mapping(NULL);
	struct node_worker *worker = workers.first;

	while (worker && worker->target->node_group != target->node_group)
		worker = worker->next;
	if (worker || !target->node_group || sys_map(&mapping, SYS_PLACE_ANYWHERE))
		return worker;
	sys_advise(mapping, MADV_DONTFORK);
	worker = (struct node_worker *)mapping.start;
	worker->thread = (struct service_thread){ .name = "fallow-node", .run = node_worker_run };
	worker->target = target;
	worker->next = workers.first;
	lock_init(&worker->mailbox.lock, RANK_PAGER_MAILBOX);
	if (!service_thread_start(&worker->thread))
		return workers.first = worker;
	dispose(mapping);
	return NULL;
}

void node_worker_fill(const struct request *request)
{
	struct node_worker *worker;

	if (!load_has_room(request->span.size))
		return;
	worker = node_worker_for(request->target);
	if (worker)
		mailbox_post(&worker->mailbox, request);
	else
		fill_add(&node_worker_default_queue, request);
}

void node_worker_forget(struct span span)
{
	fill_forget(&node_worker_default_queue, span);
	for (struct node_worker *worker = workers.first; worker; worker = worker->next)
		mailbox_post(&worker->mailbox,
			     &(struct request){ .kind = REQUEST_FORGET, .span = span });
}

void node_worker_stop_all(void)
{
	for (struct node_worker *worker; (worker = workers.first);) {
		workers.first = worker->next;
		relaxed_store(&worker->is_stopping, true);
		mailbox_wake(&worker->mailbox);
		service_thread_join(&worker->thread);
		dispose(node_worker_mapping(worker));
	}
	workers.answer_faults = false;
	fill_finish(&node_worker_default_queue);
	mover_close();
}

/* The child inherits no worker, userfaultfd, registration, wake page or staging buffer. */
void node_worker_reset_in_child(void)
{
	workers = (typeof(workers)){ 0 };
	if (node_worker_default_queue.zeros.faults.source)
		node_worker_default_queue.zeros = (struct zeros){ 0 };
	mover_reset_in_child();
}

void node_worker_check(enum fallow_pager_mode mode)
{
	REQUIRE(workers.answer_faults == (mode == FALLOW_PAGER_FAULTS));
	REQUIRE(workers.answer_faults == node_worker_default_queue.zeros.faults.thread.is_started);
	for (const struct node_worker *worker = workers.first; worker; worker = worker->next) {
		REQUIRE(worker->thread.is_started && worker->target->node_group);
		for (const struct node_worker *other = worker->next; other; other = other->next)
			REQUIRE(other->target->node_group != worker->target->node_group);
	}
}
