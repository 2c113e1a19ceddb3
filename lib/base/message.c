/* SPDX-License-Identifier: MIT */
/* Writes messages to the host's stderr from any thread, and aborts. */
#include "base/message.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/files/io.h"
#include "base/kernel/seccomp.h"
#include "base/loader/libc.h"
#include "base/port/port.h"
#include "base/threads/critical.h"
#include "base/threads/role.h"

#define PREFIX "fallow: "
#define LINE_SIZE 512
#define LAST_MESSAGE_SECONDS 5

/* For a thread outside the host's fd table. Returns a new fd, or a negative errno. */
static int message_open_host_stderr(void)
{
	char path[48] = "/proc/self/task/", digits[16] = "";
	char *first = &digits[sizeof(digits) - 1];

	/* Only pidfd_getfd() shares the host's file offset, but systemd's filters kill on it. */
	if (!seccomp_is_active()) {
		int process = (int)sys_call(SYS_pidfd_open, sys_call(SYS_getpid), 0);
		int fd = (int)sys_call(SYS_pidfd_getfd, process, STDERR_FILENO, 0);

		io_close(process);
		if (fd >= 0)
			return fd;
	}
	/* The main thread may have exited, so go through the anchor. printf() is not safe here. */
	for (pid_t rest = role_anchor; rest; rest /= 10)
		*--first = (char)('0' + rest % 10);
	stpcpy(stpcpy(path + strlen(path), first), "/fd/2");
	return io_open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK);
}

static void message_send(char line[LINE_SIZE])
{
	bool borrowed = role_current == ROLE_SERVICE || role_current == ROLE_ISOLATED;
	int fd = borrowed ? message_open_host_stderr() : STDERR_FILENO;
	size_t length = 0;

	if (fd < 0)
		return;
	/* A setting's text must not break the line or steer the terminal. */
	for (; line[length]; length++) {
		if ((unsigned char)line[length] < ' ' || line[length] == '\177')
			line[length] = '?';
	}
	line[length++] = '\n';
	io_write_all(fd, line, length);
	if (borrowed)
		io_close(fd);
}

__attribute__((format(printf, 1, 0))) static void message_write(const char *format, va_list values)
{
	char line[LINE_SIZE] = PREFIX;

	(void)LIBC(vsnprintf)(line + strlen(PREFIX), sizeof(line) - strlen(PREFIX), format, values);
	message_send(line);
}

/* Gives up after a while: write() may be queued behind a thread that is waiting for a page. */
static void message_send_or_die(char line[LINE_SIZE])
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	const struct itimerspec soon = { .it_value.tv_sec = LAST_MESSAGE_SECONDS };
	int timer = 0;
	const bool is_timed = !seccomp_is_active() &&
			      !sys_call(SYS_timer_create, CLOCK_MONOTONIC, &death, &timer);

	if (is_timed)
		sys_call(SYS_timer_settime, timer, 0, &soon, NULL);
	message_send(line);
	/* The timer would cut a core dump short. */
	if (is_timed)
		sys_call(SYS_timer_delete, timer);
}

void message_warn(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	message_write(format, values);
	va_end(values);
}

void message_abort(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	message_write(format, values);
	va_end(values);
	/* The host's handler for SIGABRT may allocate or fork, whatever locks this thread holds. */
	critical_holds_all_locks = true;
	abort();
}

void message_abort_plainly(const char *first, ...)
{
	char line[LINE_SIZE] = PREFIX;
	va_list texts;

	va_start(texts, first);
	for (const char *text = first; text; text = va_arg(texts, const char *))
		strncat(line, text, sizeof(line) - 1 - strlen(line));
	va_end(texts);
	message_send_or_die(line);
	(void)signal(SIGABRT, SIG_DFL);
	abort();
}

const char *message_error(int error)
{
	const char *text = port_error_text(-error);

	return text ? text : "unknown error";
}
