/* SPDX-License-Identifier: MIT */
/*
 * The envoy: a thread that gives a process's figures to its own user where Yama forbids reading them.
 * A connection carries one question, and then a status and the answer. No answer has the program's data.
 */
#ifndef FALLOW_DUMP_ENVOY_H
#define FALLOW_DUMP_ENVOY_H

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/span.h"

/* The first, and its answer, are the same in every release. */
enum __attribute__((packed)) envoy_question {
	ENVOY_RELEASE,	  /* a struct release */
	ENVOY_INSPECTION, /* a struct inspection */
	ENVOY_ARCHIVE,	  /* a struct archive, and the bytes that it uses */
	ENVOY_DESK,	  /* a struct loan_desk */
	ENVOY_TRIM,	  /* the same, as it was before a trim was asked for */
};

/* Makes 0 or a negative errno of what another process has sent as one. */
static inline int envoy_vet(int status)
{
	return status <= 0 && status > -4096 ? status : -EBADMSG;
}

/* It is in the abstract namespace, and so goes when the process does. Returns its length. */
socklen_t envoy_address(pid_t pid, struct sockaddr_un *address);

/*
 * Returns a connection that has the answer, or a negative errno: -EPERM if @pid has no envoy for this
 * user, and -ETIMEDOUT if that is silent.
 */
int envoy_ask(pid_t pid, enum envoy_question question);

/* Returns 0 once @to is full, or a negative errno. */
int envoy_receive(int connection, struct span to);

/* Both, for an answer whose size is known. */
int envoy_fetch(pid_t pid, enum envoy_question question, struct span to);

#endif
