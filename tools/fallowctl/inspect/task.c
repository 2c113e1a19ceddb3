/* SPDX-License-Identifier: MIT */
/* Reads a process's stat, status and smaps_rollup files. */
#include "tools/fallowctl/inspect/task.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text/json.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/inspect/pids.h"

#define TEXT_MAX (2 * KIB)

/* As proc(5) numbers them. */
enum stat_field {
	STAT_PARENT = 4,
	STAT_USER_TIME = 14,
	STAT_CHILDRENS_SYSTEM_TIME = 17,
	STAT_MAPPED = 23,
	STAT_STACK_START = 28,
	STAT_EXIT_STATUS = 52,
};

/* For PIDFD_GET_INFO, which has a reaped process's status from Linux 6.15. */
struct pidfd_report {
	uint64_t mask;
	uint32_t ids[13];
	int32_t exit_status;
};

#define PIDFD_REPORT _IOWR(0xff, 11, struct pidfd_report)
#define PIDFD_REPORT_EXIT 8

/* Reads the start of one of a thread's files. Returns 0 or a negative errno. */
static int task_read_file(pid_t thread, const char *name, char text[TEXT_MAX])
{
	char path[64];
	ssize_t length;
	int fd, result;

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)thread, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? -1 : read(fd, text, TEXT_MAX - 1);
	result = length < 0 ? -errno : 0;
	text[length < 0 ? 0 : length] = '\0';
	if (fd >= 0)
		close(fd);
	return result;
}

static uint64_t task_find_number(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* A process chooses its name, which may be bound for root's terminal. */
static void task_clean_name(unsigned char *name)
{
	while (*name) {
		const size_t length = json_sequence_length(name);

		if (!length || *name < ' ' || *name == 0x7f || (*name == 0xc2 && name[1] < 0xa0))
			*name++ = '?';
		else
			name += length;
	}
}

static bool task_read_thread(struct task *task, pid_t thread)
{
	char text[TEXT_MAX], *name, *next;

	*task = (struct task){ .pid = thread };
	if (task_read_file(thread, "stat", text) || !(name = strchr(text, '(')) ||
	    !(next = strrchr(name, ')')) || strlen(next) < strlen(") S"))
		return false;
	snprintf(task->name, sizeof(task->name), "%.*s", (int)(next - name - 1), name + 1);
	task_clean_name((unsigned char *)task->name);
	task->state = next[2];
	next += strlen(") S");
	for (enum stat_field field = STAT_PARENT; field <= STAT_EXIT_STATUS; field++) {
		const uint64_t number = strtoull(next, &next, 10);

		if (field == STAT_PARENT)
			task->parent = (pid_t)number;
		else if (field >= STAT_USER_TIME && field <= STAT_CHILDRENS_SYSTEM_TIME)
			task->cpu_ticks += number;
		else if (field == STAT_MAPPED && number)
			task->thread = thread;
		else if (field == STAT_EXIT_STATUS)
			task->exit_status = (int)number;
		else if (field == STAT_STACK_START)
			task->stack_start = number;
	}
	return true;
}

/* A process lives on after its first thread, whose files then show no memory. */
bool task_read(struct task *task, pid_t pid)
{
	struct pids threads = { 0 };
	struct task other;

	if (!task_read_thread(task, pid))
		return false;
	if (task->state == 'Z')
		pids_add_threads(&threads, pid);
	for (size_t i = 0; i < threads.count && !task->thread; i++) {
		task_read_thread(&other, threads.all[i]);
		task->thread = other.thread;
		task->stack_start = other.stack_start;
	}
	pids_free(&threads);
	return true;
}

bool task_is_zombie(pid_t pid)
{
	struct task task;

	return task_read(&task, pid) && !task.thread;
}

enum task_end task_find_end(pid_t pid, int pidfd)
{
	struct pidfd_report report = { .mask = PIDFD_REPORT_EXIT };
	struct task task;
	const bool is_zombie = task_read(&task, pid) && task.state == 'Z';

	if (!ioctl(pidfd, PIDFD_REPORT, &report) && (report.mask & PIDFD_REPORT_EXIT))
		return WIFSIGNALED(report.exit_status) ? TASK_KILLED : TASK_EXITED;
	if (!is_zombie)
		return TASK_FORGOTTEN;
	return WIFSIGNALED(task.exit_status) ? TASK_KILLED : TASK_EXITED;
}

pid_t task_process_of(pid_t id)
{
	char text[TEXT_MAX];

	task_read_file(id, "status", text);
	return (pid_t)task_find_number(text, "\nTgid:") ?: id;
}

/* The proxy is known by its name too, since containers often refuse kcmp(). */
bool task_owns_memory(const struct task *task)
{
	struct task parent;

	if (!task->thread || (task->state == 'Z' && !strcmp(task->name, "fallow-cold")))
		return false;
	return !task_read(&parent, task->parent) ||
	       syscall(SYS_kcmp, task->thread, parent.thread, KCMP_VM, 0, 0);
}

int task_read_memory(const struct task *task, struct task_memory *memory)
{
	char text[TEXT_MAX];
	const int result = task_read_file(task->thread, "smaps_rollup", text);

	memory->resident = task_find_number(text, "\nRss:") * KIB;
	memory->pss = task_find_number(text, "\nPss:") * KIB;
	memory->file_discount =
		size_excess(memory->resident - task_find_number(text, "\nAnonymous:") * KIB,
			    memory->pss - task_find_number(text, "\nPss_Anon:") * KIB);
	return result == -ENOENT ? -ESRCH : result;
}
