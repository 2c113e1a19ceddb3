/* SPDX-License-Identifier: MIT */
/*
 * The envoy: a thread that gives a process's figures to its own user where Yama forbids reading them.
 * No answer has the program's data.
 *
 * It is reached through two pipes, by their names under /proc. Yama leaves those open, and the kernel
 * admits to them only those whom it would otherwise let debug the process. So nobody else can even wake it.
 */
#ifndef FALLOW_DUMP_ENVOY_H
#define FALLOW_DUMP_ENVOY_H

#include <errno.h>
#include <sys/types.h>

#include "base/data/span.h"

#define ENVOY_NAME "fallow-envoy"

/* Its descriptors. An asker locks the second, and the envoy puts a new pipe there before it answers. */
enum envoy_pipe {
	ENVOY_QUESTIONS = 30,
	ENVOY_ANSWER,
};

struct envoy_request {
	uint64_t ticket;
	uint64_t answer_pipe; /* its inode */
	uint64_t question;
};

/* The answer follows if the status is 0. */
struct envoy_reply {
	uint64_t ticket;
	int64_t status;
};

/* The first and its answer, and all the above, stay the same in every later release. */
enum envoy_question {
	ENVOY_RELEASE,	     /* a struct release */
	ENVOY_INSPECTION,    /* a struct inspection */
	ENVOY_PROFILE_STORE, /* a struct profile_store, and the bytes that it uses */
	ENVOY_DESK,	     /* a struct adoption_control */
	ENVOY_TRIM,	     /* the same, as it was before a trim was asked for */
};

/* Makes 0 or a negative errno of what another process has sent as one. */
static inline int envoy_vet(int status)
{
	return status <= 0 && status > -4096 ? status : -EBADMSG;
}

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
