/* SPDX-License-Identifier: MIT */
/* Gives a forked child a cold service of its own, or else its pages back. */
#include "cold/heir.h"

#include <signal.h>
#include <string.h>

#include "base/files/io.h"
#include "cold/compressor.h"
#include "cold/cow.h"
#include "cold/host.h"
#include "cold/loan.h"
#include "cold/loop.h"
#include "cold/proxy.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/request.h"
#include "cold/scope.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/bare.h"
#include "service/lifetime.h"
#include "uffd/owners.h"

/* How a child's lasting thread has begun. */
enum heir_state {
	HEIR_NONE,
	HEIR_STARTING,
	HEIR_FAILED,
};

static struct bare_thread stand_in;
static _Atomic unsigned int heir_state;

static void heir_forget_thread(void)
{
	const enum adoption_state state = adoption_control.state;

	registration.faults =
		(struct fault_service){ .uffd.fd = -EBADF, .spare.fd = -EBADF, .extra_fd = -EBADF };
	registration.is_ending = false;
	adoption_control =
		(struct adoption_control){ .state = state == ADOPTION_RUNNING ? ADOPTION_STOPPED :
										state,
					   .obstacle = adoption_control.obstacle };
	cold_request_reset_in_child();
	cold_host_reset_in_child();
	proxy_reset_in_child();
	cow_reset_in_child();
	scope_reset_in_child();
	loan_reset_in_child();
	presence_close();
	cold_loop_fds.device = -1;
}

void heir_reset_in_child(void)
{
	heir_forget_thread();
	registration = (struct registration){ 0 };
	cold_range_close_all();
	quarantine_reset_in_child();
	compressor_close();
	cold_store_reset_in_child();
	spill_reset_in_child();
}

static void heir_inherit(const struct inherit_fds *fds)
{
	heir_forget_thread();
	owners_reset_in_child();
	cold_loop_fds = *fds;
	registration.faults.deputy = (pid_t)sys_call(SYS_gettid);
	inherit_records(fds->files);
}

/* For the child's own thread. Any user may have a userfaultfd that can put pages in their place. */
static void heir_restore_here(struct fault_service *faults)
{
	static const struct page_source copier = { .fail = cold_loop_fail,
						   .retry_limit = RETRY_LONG };
	int result = 0;

	if (faults->uffd.fd < 0) {
		faults->source = &copier;
		result = registration.withheld ?
				 uffd_open(&faults->uffd, UFFD_USER_FAULTS) ?: inherit_ranges() :
				 0;
	}
	if (result)
		cold_loop_fail(faults, result);
	faults->deputy = (pid_t)sys_call(SYS_gettid);
	registration.is_forking = false;
	for_each_cold_range(range)
		range->release_after = 0;
	cold_loop_release_for_good(faults);
	cold_loop_close(faults);
	faults->deputy = 0;
	adoption_control.state = ADOPTION_STOPPED;
}

void heir_restore_child(const struct inherit_fds *fds)
{
	heir_inherit(fds);
	heir_restore_here(&registration.faults);
}

static void heir_serve_as_stand_in(UNUSED struct bare_thread *thread)
{
	cold_loop_deputise();
}

void heir_stand_in(const struct inherit_fds *fds)
{
	struct fault_service *faults = &registration.faults;
	int result;

	heir_inherit(fds);
	if (cold_loop_open_faults(faults)) {
		faults_close(faults);
		faults->uffd.fd = faults->spare.fd = -EBADF;
		heir_restore_here(faults);
		return;
	}
	result = inherit_ranges();
	if (result)
		cold_loop_fail(faults, result);
	stand_in.run = heir_serve_as_stand_in;
	cold_loop_is_standing_in = true;
	if (bare_thread_start(&stand_in)) {
		cold_loop_is_standing_in = false;
		heir_restore_here(faults);
	} else {
		adoption_control.state = ADOPTION_RUNNING;
	}
}

static void heir_relieve_stand_in(struct fault_service *faults)
{
	faults->is_stopping = true;
	bare_thread_join(&stand_in);
	faults->is_stopping = cold_loop_is_standing_in = false;
	faults->deputy = 0;
}

/* The fds that the stand-in uses, in the host's table. */
struct heir_fds {
	int all[3 + SPILL_FILES_MAX];
};

static struct heir_fds heir_list_fds(void)
{
	struct heir_fds fds = { { registration.faults.uffd.fd, registration.faults.spare.fd,
				  cold_loop_fds.device } };

	memcpy(&fds.all[3], cold_loop_fds.files, sizeof(cold_loop_fds.files));
	return fds;
}

static void heir_report(enum heir_state state)
{
	heir_state = state;
	sys_futex_wake(&heir_state);
}

/* Without /proc it goes on with what it can do. */
static void heir_run(struct service_thread *thread)
{
	struct fault_service *faults = container_of(thread, struct fault_service, thread);
	const struct heir_fds fds = heir_list_fds();

	if (service_thread_unshare_fds(ROLE_ISOLATED, fds.all, ARRAY_SIZE(fds.all))) {
		heir_report(HEIR_FAILED);
		return;
	}
	heir_relieve_stand_in(faults);
	cold_loop_await_setxid(faults);
	presence_open();
	scope_open();
	loan_open();
	proxy_put_off();
	spill_end_fork();
	registration.is_forking = false;
	cold_request_open();
	heir_report(HEIR_NONE);
	cold_loop_serve(faults);
	cold_loop_close(faults);
	cold_loop_mask_setxid(SIG_UNBLOCK);
}

void heir_take_over(void)
{
	struct fault_service *faults = &registration.faults;
	const struct heir_fds fds = heir_list_fds();

	if (adoption_control.state != ADOPTION_RUNNING)
		return;
	heir_state = HEIR_FAILED;
	if (!service_enter(SERVICE_WAIT)) {
		faults->thread = (struct service_thread){ .name = "fallow-cold", .run = heir_run };
		heir_state = HEIR_STARTING;
		if (service_thread_start(&faults->thread))
			heir_state = HEIR_FAILED;
		service_leave();
	}
	while (heir_state == HEIR_STARTING)
		sys_futex_wait(&heir_state, HEIR_STARTING, NEVER);
	for (size_t i = 0; heir_state == HEIR_NONE && i < ARRAY_SIZE(fds.all); i++)
		io_close(fds.all[i]);
	if (heir_state == HEIR_NONE)
		return;
	heir_relieve_stand_in(faults);
	heir_restore_here(faults);
}
