/* SPDX-License-Identifier: MIT */
/* The cold service's loop, for whichever thread runs it. */
#ifndef FALLOW_COLD_LOOP_H
#define FALLOW_COLD_LOOP_H

#include "cold/inherit.h"
#include "uffd/faults.h"

/* After COLD_REQUEST_BEGIN_FORK: the fds that the child needs, in the table of the service's thread. */
extern struct inherit_fds cold_loop_fds;

/* While a child's bare thread runs it, the loop only answers faults. */
extern bool cold_loop_is_standing_in;

/* The first opens all that a new service needs, and the second only its userfaultfd. Both return 0 or a negative errno. */
int cold_loop_open(struct fault_service *faults);
int cold_loop_open_faults(struct fault_service *faults);
void cold_loop_close(struct fault_service *faults);

/* For the signal by which the C library changes credentials: blocks it and wakes for it, or sets its mask. */
void cold_loop_await_setxid(struct fault_service *faults);
void cold_loop_mask_setxid(int how);

/* For the service's own thread. Returns once it has been stopped, and has put every page back. */
void cold_loop_serve(struct fault_service *faults);

/* For a stand-in or a proxy. Returns once it has been stopped or relieved. */
void cold_loop_deputise(void);

/* Puts every page back. */
void cold_loop_release_for_good(struct fault_service *faults);

/* Aborts the host, whose pages cannot be brought back. */
void cold_loop_fail(struct fault_service *faults, int error);

#endif
