// SPDX-License-Identifier: MIT
/* Reads /proc without allocating, so that looking at the heap does not disturb it. */
#include "selftests/harness/process.h"

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage"

#include <dirent.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "selftests/harness/harness.h"

#define POLL_NANOSECONDS 1000000
#define POLL_ROUNDS 12000

size_t process_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* gcc defines no macro for this sanitizer. */
extern void ubsan_handler(void) __asm__("__ubsan_handle_builtin_unreachable") __attribute__((weak));

bool process_has_ubsan(void)
{
	return ubsan_handler;
}

static bool try_read(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length >= 0;
}

void process_read_file(const char *path, char *text, size_t size)
{
	if (!try_read(path, text, size))
		FAIL("cannot read %s: %m", path);
}

static unsigned long long read_number(const char *path, const char *label, int base)
{
	const char *found;
	char text[4096];

	process_read_file(path, text, sizeof(text));
	found = strstr(text, label);
	if (!found)
		FAIL("%s has no %s", path, label);
	return strtoull(found + strlen(label), NULL, base);
}

size_t process_resident(void)
{
	return read_number("/proc/thread-self/smaps_rollup", "Anonymous:", 10) * 1024;
}

size_t process_resident_huge(void)
{
	return read_number("/proc/thread-self/smaps_rollup", "AnonHugePages:", 10) * 1024;
}

bool process_may_have_huge_pages(void)
{
	char path[128];
	char text[64];
	unsigned long size;

	if (access(HUGE_PAGES "/hpage_pmd_size", R_OK) || prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0))
		return false;
	process_read_file(HUGE_PAGES "/hpage_pmd_size", text, sizeof(text));
	size = strtoul(text, NULL, 10);
	snprintf(path, sizeof(path), HUGE_PAGES "/hugepages-%lukB/enabled", size >> 10);
	if (!access(path, R_OK))
		process_read_file(path, text, sizeof(text));
	if (access(path, R_OK) || strstr(text, "[inherit]"))
		process_read_file(HUGE_PAGES "/enabled", text, sizeof(text));
	return size <= 32 << 20 && !strstr(text, "[never]");
}

unsigned long long process_huge_page_failures(void)
{
	static char text[16384];
	const char *line;

	process_read_file("/proc/vmstat", text, sizeof(text));
	line = strstr(text, "thp_fault_fallback ");
	return line ? strtoull(strchr(line, ' '), NULL, 10) : 0;
}

static size_t count_resident(void *block, size_t size, bool must_be_mapped)
{
	size_t page = process_page_size();
	char *at = (char *)block - (uintptr_t)block % page;
	size_t left = ((size_t)((char *)block - at) + size + page - 1) / page;
	unsigned char present[1024];
	size_t resident = 0;

	while (left) {
		size_t count = left < sizeof(present) ? left : sizeof(present);

		if (mincore(at, count * page, present) != 0) {
			ASSERT_FALSE(must_be_mapped);
			return 0;
		}
		for (size_t i = 0; i < count; i++)
			resident += present[i] & 1 ? page : 0;
		at += count * page;
		left -= count;
	}
	return resident;
}

size_t process_resident_in(void *block, size_t size)
{
	return count_resident(block, size, true);
}

size_t process_resident_if_mapped(void *pages, size_t size)
{
	return count_resident(pages, size, false);
}

size_t process_mappings(void)
{
	int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	size_t lines = 0;
	char text[4096];
	ssize_t length;

	ASSERT_LE(0, fd);
	while ((length = read(fd, text, sizeof(text))) > 0) {
		for (ssize_t i = 0; i < length; i++)
			lines += text[i] == '\n';
	}
	close(fd);
	return lines;
}

static bool is_helper(pid_t thread)
{
	char path[64], name[32];

	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", thread);
	return try_read(path, name, sizeof(name)) &&
	       strncmp(name, "fallow-", strlen("fallow-")) == 0;
}

size_t process_helpers(pid_t ids[PROCESS_HELPERS_MAX])
{
	int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[2048];
	size_t count = 0;
	ssize_t length;

	ASSERT_LE(0, fd);
	while ((length = getdents64(fd, (void *)entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (void *)(entries + at);
			pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

			at += entry->d_reclen;
			if (!thread || !is_helper(thread))
				continue;
			ASSERT_GT(PROCESS_HELPERS_MAX, count);
			if (ids)
				ids[count] = thread;
			count++;
		}
	}
	close(fd);
	return count;
}

unsigned long long process_thread_status(pid_t thread, const char *label, int base)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", thread);
	return read_number(path, label, base);
}

bool process_thread_sleeps(pid_t thread)
{
	char path[64], status[512];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", thread);
	return try_read(path, status, sizeof(status)) && strstr(status, "State:\tS");
}

size_t process_threads(void)
{
	return read_number("/proc/self/status", "Threads:", 10);
}

void process_run_only_on(pid_t thread, int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	ASSERT_EQ(0, sched_setaffinity(thread, sizeof(one), &one));
}

int process_open_userfaultfd(int flags, unsigned long long features)
{
	struct uffdio_api api = { .api = UFFD_API, .features = features };
	const int uffd = (int)syscall(SYS_userfaultfd, flags);

	if (uffd >= 0)
		ASSERT_EQ(0, ioctl(uffd, UFFDIO_API, &api));
	return uffd;
}

int process_register_missing(int uffd, const void *start, size_t size)
{
	struct uffdio_register request = { .range = { (uintptr_t)start, size },
					   .mode = UFFDIO_REGISTER_MODE_MISSING };

	return ioctl(uffd, UFFDIO_REGISTER, &request);
}

pthread_t process_start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, run, argument));
	return thread;
}

void *process_join_thread(pthread_t thread)
{
	void *result;

	ASSERT_EQ(0, pthread_join(thread, &result));
	return result;
}

bool process_keep_waiting(unsigned int *rounds)
{
	const struct timespec moment = { .tv_nsec = POLL_NANOSECONDS };

	nanosleep(&moment, NULL);
	return ++*rounds < POLL_ROUNDS * harness_timeout_scale();
}
