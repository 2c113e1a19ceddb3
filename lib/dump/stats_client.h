/* SPDX-License-Identifier: MIT */
/*
 * The stats server's protocol, and the side that asks. The server is a thread that gives a process's
 * figures to its own user where Yama forbids reading them. No answer has the program's data.
 *
 * It is reached through two pipes, by their names under /proc. Yama leaves those open, and the kernel
 * admits to them only those whom it would otherwise let debug the process. So nobody else can even wake it.
 */
#ifndef FALLOW_DUMP_STATS_CLIENT_H
#define FALLOW_DUMP_STATS_CLIENT_H

#include <errno.h>
#include <sys/types.h>

#include "base/data/span.h"

#define STATS_SERVER_NAME "fallow-envoy"

/* Its fds. An asker locks the second, and the server puts a new pipe there before it answers. */
enum stats_pipe {
	STATS_QUESTIONS = 30,
	STATS_ANSWER,
};

struct stats_request {
	uint64_t ticket;
	uint64_t answer_pipe; /* its inode */
	uint64_t question;
};

/* The answer follows if the status is 0. */
struct stats_reply {
	uint64_t ticket;
	int64_t status;
};

/* The first question and its answer, and everything above, stay the same in every later release. */
enum stats_question {
	STATS_RELEASE,	     /* a struct release */
	STATS_INSPECTION,    /* a struct inspection */
	STATS_PROFILE_STORE, /* a struct profile_store, and the bytes that it uses */
	STATS_COLD_CONTROL,  /* a struct adoption_control */
	STATS_TRIM,	     /* the same, as it was before a trim was asked for */
	STATS_WINDOW,	     /* nothing; this question is part of a union stats_window */
};

union stats_window {
	uint64_t question;
	struct {
		uint64_t kind : 7;
		uint64_t has_begun : 1;
		uint64_t id : 24;
		uint64_t interval : 32;
	};
};

/* Makes 0 or a negative errno of what another process has sent as one. */
static inline int stats_client_errno(int status)
{
	return status <= 0 && status > -4096 ? status : -EBADMSG;
}

/*
 * Returns a connection that has the answer, or a negative errno: -EPERM if @pid has no stats server for this
 * user, and -ETIMEDOUT if the server is silent.
 */
int stats_client_ask(pid_t pid, uint64_t question);

/* Returns 0 once @to is full, or a negative errno. */
int stats_client_receive(int connection, struct span to);

/* Both, for an answer whose size is known. */
int stats_client_fetch(pid_t pid, uint64_t question, struct span to);

#endif
