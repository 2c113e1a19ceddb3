/* SPDX-License-Identifier: MIT */
/* The keeper's thread, and how the others reach it. */
#include "cold/keeper.h"

#include <poll.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "cold/calls.h"
#include "cold/custody.h"
#include "cold/faults.h"
#include "cold/freezer.h"
#include "cold/identity.h"
#include "cold/patrol.h"
#include "cold/restore.h"
#include "cold/rings.h"
#include "cold/shadow.h"
#include "cold/sharing.h"
#include "cold/spill.h"
#include "cold/thrift.h"
#include "region/adoption.h"
#include "service/supervisor.h"
#include "service/thread.h"

/* It looks this often at its desk, at a fork in progress, and at a write. */
#define SLEEP_MAX (100 * MILLISECOND)
#define SLEEP_WHILE_FORKING MILLISECOND
#define SLEEP_WHILE_WRITING (200 * MICROSECOND)

static struct {
	struct service_thread thread;
	_Atomic bool is_stopping;
	struct lock fork_lock;
	int identity_changes;

	/* Other threads have none of its descriptors, but it hears when they discard this page. */
	char *_Atomic doorbell;
} keeper;

static struct span keeper_doorbell(void)
{
	return (struct span){ keeper.doorbell, geometry_page() };
}

/* Should this fail, it wakes by itself soon. */
static void keeper_ring(void)
{
	if (keeper.doorbell)
		sys_advise(keeper_doorbell(), MADV_DONTNEED_LOCKED);
}

static int keeper_open(void)
{
	struct span doorbell = { 0 };
	int result = custody_open();

	if (!result && supervisor_pagemap() < 0)
		result = supervisor_pagemap();
	keeper.identity_changes = identity_hold_changes();
	if (!result && !keeper.doorbell && !(result = sys_grow(&doorbell, geometry_page())))
		keeper.doorbell = doorbell.start;
	if (result || (result = uffd_register(&custody.uffd, keeper_doorbell())) ||
	    (result = freezer_open()))
		return result;
	spill_open();
	faults_reset();
	thrift_init();
	patrol_init();
	return 0;
}

static void keeper_close(void)
{
	vault_close();
	spill_close();
	freezer_close();
	parcels_close();
	custody_close();
	identity_release_changes();
}

static void keeper_hand_back(struct parcel *parcel)
{
	while (parcel->is_withheld) {
		const bool is_held = clock_now() < parcel->held_until;
		const int result = restore_parcel(parcel);

		shadow_settle(parcel);
		restore_insist(result ? result : parcel->is_withheld && !is_held ? -ENOMEM : 0);
		if (!faults_answer_one() && is_held)
			clock_sleep(SLEEP_WHILE_FORKING);
	}
}

static void keeper_hand_all_back(void)
{
	const uint64_t began = clock_now();

	custody.is_ending = true;
	for_each_parcel(parcel) {
		parcel->was_full = false;
		keeper_hand_back(parcel);
	}
	custody.is_ending = false;
	thrift_charge(clock_now() - began);
}

static void keeper_sleep(uint64_t deadline)
{
	const uint64_t time = size_min(size_excess(deadline, clock_now()), SLEEP_MAX);
	struct pollfd events[] = { { .fd = custody.uffd.descriptor, .events = POLLIN },
				   { .fd = keeper.identity_changes, .events = POLLIN } };

	if (!time)
		return;
	sys_call(SYS_ppoll, events, ARRAY_SIZE(events), &(struct timespec){ 0, (long)time }, NULL,
		 0);
	faults_note_listening();
}

static void keeper_serve(void)
{
	while (!keeper.is_stopping) {
		uint64_t deadline;

		if (custody.withheld > CUSTODY_FORKING)
			keeper_hand_all_back();
		if (identity_has_change()) {
			keeper_hand_all_back();
			identity_accept_change();
		}
		if (faults_step())
			continue;
		deadline = custody.withheld & CUSTODY_FORKING ? clock_now() + SLEEP_WHILE_FORKING :
								patrol_step();
		if (vault_step())
			deadline = clock_earlier(deadline, clock_now() + SLEEP_WHILE_WRITING);
		keeper_sleep(deadline);
	}
	keeper_hand_all_back();
	for_each_parcel(parcel) {
		shadow_settle(parcel);
		adoption_end(parcel->start);
	}
}

static void keeper_complain(int result)
{
	message_warn("FALLOW_COLD is off: its thread could not be set up: %s%s",
		     message_error(result),
		     result == -EPERM || result == -EACCES ?
			     "; a program that gives up root must first grow its heap past 8 MiB" :
			     "");
	/* Only now, since whoever reads this is told to look for the message. */
	adoption_desk.state = ADOPTION_IMPOSSIBLE;
}

static void keeper_run(struct service_thread *thread)
{
	const int result = keeper_open();

	(void)thread;
	if (result) {
		keeper_complain(result);
	} else {
		adoption_desk.state = ADOPTION_ATTENDED;
		keeper_serve();
		adoption_desk.state = ADOPTION_UNATTENDED;
	}
	keeper_close();
}

void keeper_tend(void)
{
	int result = -EMFILE;

	if (service_thread_has_finished(&keeper.thread))
		service_thread_join(&keeper.thread);
	if (keeper.thread.is_started || adoption_desk.state != ADOPTION_UNATTENDED)
		return;
	keeper.thread = (struct service_thread){ .name = "fallow-cold", .run = keeper_run };
	keeper.is_stopping = false;
	/* In the host's table its userfaultfd could be closed, and pages would turn to zeros. */
	if (role_current == ROLE_SERVICE)
		result = service_thread_start(&keeper.thread);
	if (result)
		keeper_complain(result);
}

void keeper_stop(void)
{
	if (!keeper.thread.is_started)
		return;
	keeper.is_stopping = true;
	keeper_ring();
	service_thread_join(&keeper.thread);
}

void keeper_pause(void)
{
	fork_take_lock(&keeper.fork_lock);
	if (atomic_fetch_or(&custody.withheld, CUSTODY_FORKING))
		keeper_ring();
	for (unsigned int withheld; (withheld = custody.withheld) != CUSTODY_FORKING;)
		sys_futex_wait(&custody.withheld, withheld, NEVER);
	/* Now, so that the child, which has no read under way, forgets it. */
	rings_mark();
}

void keeper_resume(void)
{
	sharing_note_fork();
	custody.withheld &= ~CUSTODY_FORKING;
	lock_release_after_fork(&keeper.fork_lock);
}

void keeper_check_child(void)
{
	if (custody.withheld & ~CUSTODY_FORKING)
		message_abort_plainly(
			"this process was forked behind the C library's back, and lacks its "
			"parent's cold pages; call fork(), or unset FALLOW_COLD",
			NULL);
}

void keeper_enter_child(void)
{
	keeper = (typeof(keeper)){ 0 };
	custody = (struct custody){ 0 };
	adoption_desk = (struct adoption_desk){ .state = adoption_desk.state == ADOPTION_ATTENDED ?
								 ADOPTION_UNATTENDED :
								 adoption_desk.state };
	parcels_reset_in_child();
	shadows_reset_in_child();
	calls_reset_in_child();
	rings_reset_in_child();
	freezer_reset_in_child();
	vault_reset_in_child();
	spill_reset_in_child();
}
