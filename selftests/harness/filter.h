/* SPDX-License-Identifier: MIT */
/* Seccomp filters for a test's own process, and models of those that hosts run under. */
#ifndef SELFTESTS_FILTER_H
#define SELFTESTS_FILTER_H

#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define FILTER_KILL SECCOMP_RET_KILL_PROCESS
#define FILTER_REFUSE(error) (SECCOMP_RET_ERRNO | (error))

/* Applies @action to @call when its argument number @argument, masked by @mask, is @value. */
struct filter_rule {
	uint32_t call;
	uint32_t action;
	uint32_t argument;
	uint32_t mask;
	uint32_t value;
};

/* How filters are installed: through syscall(), unless a test wants them unseen by a preload. */
extern long (*filter_enter_kernel)(long number, ...);

/* @flags is 0 for the calling thread, or SECCOMP_FILTER_FLAG_TSYNC for every thread. */
void filter_install(const struct filter_rule *rules, size_t count, unsigned int flags);
void filter_call(uint32_t call, uint32_t action, unsigned int flags);

/* Kills, on any thread, for all but what glibc's malloc calls, write, exit_group and @others. */
void filter_like_glibc_malloc(const uint32_t *others, size_t count);

/* Covers both ways to a userfaultfd: the system call and /dev/userfaultfd. */
void filter_userfaultfd(uint32_t action);

/* Docker's default profile, which refuses userfaultfd, io_uring and the NUMA calls. */
void filter_like_docker(void);

/* Debian's Redis unit: systemd's @system-service, less @privileged and @resources. It kills. */
void filter_like_redis_unit(void);

#endif
