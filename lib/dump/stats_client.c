// SPDX-License-Identifier: MIT
/* Puts questions to another process's server. */
#include "dump/stats_client.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* Long enough to walk a heap of terabytes. */
#define PATIENCE (30 * SECOND)

/* Returns the server's thread id, or -EPERM. */
static pid_t stats_client_find(pid_t pid)
{
	const struct dirent *task;
	pid_t found = -EPERM;
	char path[64], name[32];
	DIR *tasks;

	(void)snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
	tasks = opendir(path);
	while (tasks && found < 0 && (task = readdir(tasks))) {
		const pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);

		(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", (int)pid, (int)thread);
		if (!io_read_text(path, name, sizeof(name)) &&
		    strcmp(name, STATS_SERVER_NAME "\n") == 0)
			found = thread;
	}
	if (tasks)
		closedir(tasks);
	return found;
}

/* Any thread may take the name and put any file there, so this looks before it opens. */
static int stats_client_open_pipe(pid_t thread, enum stats_pipe which, int access)
{
	int handle, result = -EPERM;
	struct statfs system;
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", (int)thread, (int)which);
	handle = io_open(path, O_PATH);
	if (handle < 0)
		return handle == -EACCES || handle == -ENOENT ? -EPERM : handle;
	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
	if (!fstatfs(handle, &system) && system.f_type == PIPEFS_MAGIC)
		result = io_open(path, access | O_NONBLOCK);
	io_close(handle);
	return result;
}

int stats_client_receive(int connection, struct span to)
{
	while (to.size) {
		struct pollfd event = { .fd = connection, .events = POLLIN };
		struct timespec patience = clock_timespec(PATIENCE);
		const long got = sys_call(SYS_read, connection, to.start, to.size);

		if (got > 0)
			to = span_between(to.start + got, span_end(to));
		else if (got != -EAGAIN)
			return -ECONNRESET;
		else if (!sys_call(SYS_ppoll, &event, 1, &patience, NULL, 0))
			return -ETIMEDOUT;
	}
	return 0;
}

/* Returns the stats server's status; or -EAGAIN if the pipe @answers is another asker's. */
static int stats_client_put(pid_t thread, uint64_t question, int answers)
{
	struct stats_request request = { .ticket = clock_now() ^ (uint64_t)gettid() << 40,
					 .question = question };
	struct stats_reply reply = { 0 };
	struct stat status;
	int questions, result;

	if (flock(answers, LOCK_EX | LOCK_NB) || fstat(answers, &status))
		return -errno;
	request.answer_pipe = status.st_ino;
	/* By being a reader too, the asker gets no SIGPIPE from a stats server that has left. */
	questions = stats_client_open_pipe(thread, STATS_QUESTIONS, O_RDWR);
	if (questions < 0)
		return questions;
	result = io_write_all(questions, (const char *)&request, sizeof(request));
	io_close(questions);
	if (!result)
		result = stats_client_receive(answers, SPAN_OF(&reply));
	if (result == -ECONNRESET || (!result && reply.ticket != request.ticket))
		return -EAGAIN;
	return result ? result : stats_client_errno((int)reply.status);
}

int stats_client_ask(pid_t pid, uint64_t question)
{
	for (const uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline;
	     clock_sleep(MILLISECOND)) {
		const pid_t thread = stats_client_find(pid);
		const int answers = thread < 0 ?
					    thread :
					    stats_client_open_pipe(thread, STATS_ANSWER, O_RDONLY);
		const int result =
			answers < 0 ? answers : stats_client_put(thread, question, answers);

		if (!result)
			return answers;
		io_close(answers);
		if (result != -EAGAIN)
			return result;
	}
	return -ETIMEDOUT;
}

int stats_client_fetch(pid_t pid, uint64_t question, struct span to)
{
	const int connection = stats_client_ask(pid, question);
	int result;

	if (connection < 0)
		return connection;
	result = stats_client_receive(connection, to);
	io_close(connection);
	return result;
}
