/* SPDX-License-Identifier: MIT */
/* The cold service's lifetime, as a preload and a fork see it. */
#ifndef FALLOW_COLD_SERVICE_H
#define FALLOW_COLD_SERVICE_H

#include "cold/inherit.h"

/* For malloc's preload, as it starts. Returns once the service is there, since the host may give up root at once. */
PRIVATE_API void fallow_cold_start(void);

/* After COLD_REQUEST_BEGIN_FORK: the fds that the child needs, in the table of the service's thread. */
extern struct inherit_fds cold_service_fds;

/*
 * For a child that has inherited its parent's cold pages, and its own copies of those @fds. The first has a bare
 * thread serve them, and the second a lasting one; that one allocates. Where either fails, and in the third, every
 * page is put back at once.
 */
void cold_service_stand_in(const struct inherit_fds *fds);
void cold_service_take_over(void);
void cold_service_restore_child(const struct inherit_fds *fds);

/* For any other child. */
void cold_service_reset_in_child(void);

#endif
