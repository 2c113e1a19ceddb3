/* SPDX-License-Identifier: MIT */
/* The pager's place among the service's clients, and the requests that the host's threads make of it. */
#include "uffd/pager.h"

#include <sched.h>

#include "base/counters.h"
#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "uffd/worker.h"

#define NOT_NEEDED "the heap has not needed a pager"

struct pager_status pager_status = { FALLOW_PAGER_OFF, NOT_NEEDED };

bool pager_is_at_hand(void)
{
	return service_is_at_hand() && !worker_has_failed();
}

enum fallow_pager_mode pager_mode(const char **reason)
{
	struct mode_choice choice = { FALLOW_PAGER_OFF, service.obstacle };

	if (settings.pager == SETTINGS_PAGER_OFF)
		choice = MODE_TURNED_OFF;
	else if (!choice.reason && service_is_open())
		choice = worker_mode();
	else if (!choice.reason)
		choice.reason = NOT_NEEDED;
	*reason = choice.reason;
	return choice.mode;
}

/* Another thread may store what it saw earlier, but then it looks again too. */
void pager_publish(void)
{
	for (;;) {
		const char *reason;
		const enum fallow_pager_mode mode = pager_mode(&reason);

		if (mode == pager_status.mode && reason == pager_status.reason)
			return;
		pager_status.mode = mode;
		pager_status.reason = reason;
	}
}

void pager_time_fault(const char *address, uint64_t since)
{
	const uint64_t taken = clock_now() - since;

	counter_add(COUNTER_PAGER_FAULT_NS, taken);
	counter_raise(COUNTER_PAGER_LONGEST_FAULT_NS, taken);
	PROBE2(pager_fault, address, taken);
}

/* The allocation that brings the pager to life posts before it starts. */
static void pager_post(const struct request *request)
{
	if (settings.pager != SETTINGS_PAGER_OFF)
		worker_post(request);
}

void pager_fill(struct span units, const struct target *target)
{
	const struct request request =
		request_to_fill(units, target, LIBC(sched_getcpu)(), clock_now());

	pager_post(&request);
}

void pager_prefault(struct span pages)
{
	pager_post(&(struct request){ .kind = REQUEST_PREFAULT, .span = pages });
}

void pager_watch(struct span units, const struct target *target, size_t written_before)
{
	pager_post(&(struct request){
		.kind = REQUEST_WATCH,
		.span = units,
		.target = target,
		.written_before = written_before,
	});
}

void pager_forget(struct span span)
{
	pager_post(&(struct request){ .kind = REQUEST_FORGET, .span = span });
}

void pager_sample(struct span span, struct pager_sample *sample)
{
	if (pager_is_at_hand())
		worker_post(&(struct request){
			.kind = REQUEST_SAMPLE, .span = span, .sample = sample });
}

bool pager_take_sample(struct pager_sample *sample, unsigned int *gaps)
{
	if (!relaxed_load(&sample->answer))
		return false;
	*gaps = atomic_exchange(&sample->answer, 0) - 1;
	return true;
}

static uint64_t pager_tend(void)
{
	pager_publish();
	return worker_tend();
}

static void pager_visit_locks(lock_visitor *visit)
{
	visit(&worker_mailbox.lock);
}

static void pager_recover(enum fork_kind kind)
{
	(void)kind;
	worker_reset_in_child();
	pager_status = (struct pager_status){ FALLOW_PAGER_OFF, NOT_NEEDED };
}

STARTUP_LAYER static void pager_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = pager_visit_locks,
						 .recover = pager_recover };
	static const struct service_client client = { .need = worker_need,
						      .tend = pager_tend,
						      .stop = worker_stop,
						      .settle = pager_publish };

	if (settings.pager == SETTINGS_PAGER_OFF) {
		pager_publish();
		return;
	}
	fork_register(FORK_PAGER, &hooks);
	service_register(SERVICE_PAGER, &client);
}
