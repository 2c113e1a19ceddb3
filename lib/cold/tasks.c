// SPDX-License-Identifier: MIT
/* Reads /proc/self/task. The C library's conversions would read the host's locale, which may be cold. */
#include "cold/tasks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/syscall.h"
#include "base/text/parse.h"

#define DIRECTORY "/proc/self/task/"

/* The kernel's clock for one thread's time in user mode. Unlike the figure in /proc, it is not scaled. */
#define USER_CLOCK(thread) ((int)(~(unsigned int)(thread) << 3 | 5))

/* These calls wait without holding any of the caller's pages. */
static const unsigned int idle_calls[] = {
	SYS_futex,	  SYS_nanosleep,     SYS_clock_nanosleep, SYS_restart_syscall,
	SYS_ppoll,	  SYS_pselect6,	     SYS_epoll_pwait,	  SYS_wait4,
	SYS_waitid,	  SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_accept,
	SYS_accept4,	  SYS_connect,	     SYS_flock,		  SYS_semop,
	SYS_semtimedop,	  SYS_msgrcv,	     SYS_madvise,
#ifdef SYS_epoll_pwait2
	SYS_epoll_pwait2,
#endif
#ifdef SYS_futex_waitv
	SYS_futex_waitv,
#endif
#ifdef SYS_poll
	SYS_poll,	  SYS_select,	     SYS_epoll_wait,	  SYS_pause,
#endif
};

/* The kernel's functions in which such calls sleep. A name that ends in '_' is the start of several. */
static const char *const idle_functions[] = {
	"futex_",
	"__futex_",
	"hrtimer_nanosleep",
	"do_nanosleep",
	"ep_poll",
	"do_epoll_wait",
	"poll_schedule_timeout",
	"do_poll",
	"do_sys_poll",
	"do_select",
	"do_wait",
	"sigsuspend",
	"do_sigtimedwait",
	"inet_csk_accept",
};

/* False if /proc is that of another namespace. */
static bool has_own_numbers;

/* Takes a decimal number, or a hexadecimal one with its prefix, and the character after it. */
static uint64_t tasks_take_number(const char **text)
{
	static const char digits[] = "0123456789abcdef";
	const unsigned int base = parse_starts_with(*text, "0x") ? 16 : 10;
	const char *at = *text + (base == 16 ? 2 : 0);
	uint64_t number = 0;

	for (const char *digit; (digit = memchr(digits, *at, base)); at++)
		number = number * base + (uint64_t)(digit - digits);
	*text = *at ? at + 1 : at;
	return number;
}

static int tasks_read(pid_t thread, const char *name, char *text, size_t capacity)
{
	char path[64] = DIRECTORY, *end = path + strlen(DIRECTORY);

	for (pid_t rest = thread; rest; rest /= 10)
		end++;
	*end = '/';
	memcpy(end + 1, name, strlen(name) + 1);
	for (pid_t rest = thread; rest; rest /= 10)
		*--end = (char)('0' + rest % 10);
	return io_read_text(path, text, capacity);
}

/* The link reads "PROCESS/task/THREAD". */
static pid_t tasks_find_self(void)
{
	char link[48] = "";
	const char *number;

	sys_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof(link) - 1);
	number = strrchr(link, '/');
	if (!number++)
		return 0;
	return (pid_t)tasks_take_number(&number);
}

struct listing {
	pid_t self;
	pid_t *threads;
	size_t count;
	size_t capacity;
};

static int tasks_list_one(UNUSED int directory, const char *name, void *data)
{
	struct listing *listing = data;
	const pid_t thread = (pid_t)tasks_take_number(&name);

	if (!thread || thread == listing->self)
		return 0;
	if (listing->count == listing->capacity)
		return -E2BIG;
	listing->threads[listing->count++] = thread;
	return 0;
}

/*
 * A listing skips threads if others exit. It is complete if the directory's link count agrees with
 * it, and all of its threads are still alive afterwards.
 */
static bool tasks_are_all(int directory, const pid_t *others, int count)
{
	const int dots_and_self = 3;
	struct stat status = { 0 };
	char name[2];

	if (sys_call(SYS_newfstatat, directory, "", &status, AT_EMPTY_PATH) ||
	    (int)status.st_nlink != count + dots_and_self)
		return false;
	for (int i = 0; i < count; i++) {
		if (tasks_read(others[i], "comm", name, sizeof(name)))
			return false;
	}
	return true;
}

int tasks_list_others(pid_t *threads, size_t capacity)
{
	const pid_t self = tasks_find_self();
	const int directory = self ? io_open(DIRECTORY, O_RDONLY | O_DIRECTORY) : -ENOENT;
	struct listing listing = { .self = self, .threads = threads, .capacity = capacity };
	int error;

	if (directory < 0)
		return directory;
	has_own_numbers = self == sys_call(SYS_gettid);
	error = proc_visit_entries(directory, tasks_list_one, &listing);
	if (!error && !tasks_are_all(directory, threads, (int)listing.count))
		error = -EAGAIN;
	io_close(directory);
	return error ? error : (int)listing.count;
}

uint64_t tasks_user_time(pid_t thread)
{
	struct timespec time = { 0 };

	if (!has_own_numbers || sys_call(SYS_clock_gettime, USER_CLOCK(thread), &time))
		return NEVER;
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* @text has the call's number, its arguments, and the stack pointer and program counter. */
static struct span tasks_reach_of_call(const char *text)
{
	const char *const counter = strrchr(text, ' ');
	uint64_t number, start;

	/* The thread is in no call; or it is an io_uring worker, and has no registers of its own. */
	if (*text == '-' || (counter && strcmp(counter, " 0x0\n") == 0))
		return (struct span){ 0 };
	number = tasks_take_number(&text);
	for (size_t i = 0; i < ARRAY_SIZE(idle_calls); i++) {
		if (number == idle_calls[i])
			return (struct span){ 0 };
	}
	if (!counter || (number != SYS_read && number != SYS_pread64 && number != SYS_recvfrom))
		return TASKS_ANYWHERE;
	tasks_take_number(&text);
	start = tasks_take_number(&text);
	return (struct span){ (char *)start, size_min(tasks_take_number(&text), INT32_MAX) };
}

static struct span tasks_reach_of_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(idle_functions); i++) {
		const size_t length = strlen(idle_functions[i]);

		/* The compiler adds suffixes such as ".constprop.0". */
		if (parse_starts_with(name, idle_functions[i]) &&
		    (!name[length] || name[length] == '.' || name[length - 1] == '_'))
			return (struct span){ 0 };
	}
	return TASKS_ANYWHERE;
}

bool tasks_find_reach(pid_t thread, struct span *reach)
{
	char text[256];
	int result = tasks_read(thread, "syscall", text, sizeof(text));

	*reach = TASKS_ANYWHERE;
	if (!result) {
		if (parse_starts_with(text, "running"))
			return false;
		*reach = tasks_reach_of_call(text);
		return true;
	}
	/* "syscall" is root's once the process has changed its user, but anybody may read "wchan". */
	result = tasks_read(thread, "wchan", text, sizeof(text));
	if (!result) {
		*reach = tasks_reach_of_function(text);
		return strcmp(text, "0") != 0;
	}
	/* The thread has gone, unless it is /proc that has. */
	if ((result == -ENOENT || result == -ESRCH) &&
	    tasks_read(thread, "comm", text, sizeof(text)) == -ENOENT && tasks_find_self())
		*reach = (struct span){ 0 };
	return true;
}
