// SPDX-License-Identifier: MIT
/* Puts questions to another process's envoy. */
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
#include "dump/envoy.h"

/* Long enough to walk a heap of terabytes. */
#define PATIENCE (30 * SECOND)

/* Returns its thread's id, or -EPERM. */
static pid_t envoy_find(pid_t pid)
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
		if (!io_read_text(path, name, sizeof(name)) && strcmp(name, ENVOY_NAME "\n") == 0)
			found = thread;
	}
	if (tasks)
		closedir(tasks);
	return found;
}

/* Any thread may take the name and put any file there, so this looks before it opens. */
static int envoy_open_pipe(pid_t thread, enum envoy_pipe which, int access)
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

int envoy_receive(int connection, struct span to)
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

/* Returns the envoy's status; or -EAGAIN if the pipe @answers is another asker's. */
static int envoy_put(pid_t thread, enum envoy_question question, int answers)
{
	struct envoy_request request = { .ticket = clock_now() ^ (uint64_t)gettid() << 40,
					 .question = question };
	struct envoy_reply reply = { 0 };
	struct stat status;
	int questions, result;

	if (flock(answers, LOCK_EX | LOCK_NB) || fstat(answers, &status))
		return -errno;
	request.answer_pipe = status.st_ino;
	/* As a reader too, it gets no SIGPIPE from an envoy that has left. */
	questions = envoy_open_pipe(thread, ENVOY_QUESTIONS, O_RDWR);
	if (questions < 0)
		return questions;
	result = io_write_all(questions, (const char *)&request, sizeof(request));
	io_close(questions);
	if (!result)
		result = envoy_receive(answers, SPAN_OF(&reply));
	if (result == -ECONNRESET || (!result && reply.ticket != request.ticket))
		return -EAGAIN;
	return result ? result : envoy_vet((int)reply.status);
}

int envoy_ask(pid_t pid, enum envoy_question question)
{
	for (const uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline;
	     clock_sleep(MILLISECOND)) {
		const pid_t thread = envoy_find(pid);
		const int answers =
			thread < 0 ? thread : envoy_open_pipe(thread, ENVOY_ANSWER, O_RDONLY);
		const int result = answers < 0 ? answers : envoy_put(thread, question, answers);

		if (!result)
			return answers;
		if (answers >= 0)
			io_close(answers);
		if (result != -EAGAIN)
			return result;
	}
	return -ETIMEDOUT;
}

int envoy_fetch(pid_t pid, enum envoy_question question, struct span to)
{
	const int connection = envoy_ask(pid, question);
	int result;

	if (connection < 0)
		return connection;
	result = envoy_receive(connection, to);
	io_close(connection);
	return result;
}
