/* SPDX-License-Identifier: MIT */
/* The pager's working thread, which is a client of the service. */
#ifndef FALLOW_UFFD_WORKER_H
#define FALLOW_UFFD_WORKER_H

#include "service/service.h"
#include "uffd/mailbox.h"
#include "uffd/mode.h"

extern struct mailbox worker_mailbox;

/* Posts @request, and has the thread started if it has left. */
void worker_post(const struct request *request);

/* Whether a request would be seen without a thread's being started. */
bool worker_is_listening(void);

enum service_need worker_need(void);
uint64_t worker_tend(void);
void worker_stop(void);

/* What the thread found that it could do when it last started, and off until then. */
struct mode_choice worker_mode(void);

/* Whether it has just failed to start. It is tried again when it is next wanted. */
bool worker_has_failed(void);

void worker_reset_in_child(void);

#endif
