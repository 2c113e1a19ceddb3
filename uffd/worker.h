/* SPDX-License-Identifier: MIT */
/* The pager's working thread. */
#ifndef FALLOW_UFFD_WORKER_H
#define FALLOW_UFFD_WORKER_H

#include "uffd/mailbox.h"
#include "uffd/mode.h"

extern struct mailbox worker_mailbox;

int worker_start(struct mode_choice allowed);
void worker_stop(void);
bool worker_is_current(void);

/* Off until the thread has found out what it can do. */
struct mode_choice worker_mode(void);

void worker_reset_in_child(void);

#endif
