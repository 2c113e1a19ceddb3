// SPDX-License-Identifier: MIT
/* Compiles rules into seccomp filters. They guard nothing, so they ignore foreign call numbers. */
#include "selftests/harness/filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/compiler.h"
#include "selftests/harness/expect.h"

#define RULES_MAX 48
#define RULE_LENGTH 6
#define IOCTL_NEW_USERFAULTFD 0xaa00

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rules read an argument's first word");

static struct sock_filter *compile(struct sock_filter *code, const struct filter_rule *rule)
{
	uint32_t argument = offsetof(struct seccomp_data, args) + rule->argument * sizeof(uint64_t);
	const struct sock_filter steps[RULE_LENGTH] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, rule->mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, rule->action),
	};

	for (size_t i = 0; i < RULE_LENGTH; i++)
		*code++ = steps[i];
	return code;
}

long (*filter_enter_kernel)(long number, ...) = syscall;

static void install(const struct filter_rule *rules, size_t count, uint32_t otherwise,
		    unsigned int flags)
{
	struct sock_filter code[RULES_MAX * RULE_LENGTH + 1], *end = code;
	struct sock_fprog program = { .filter = code };

	ASSERT_GE(RULES_MAX, count);
	for (size_t i = 0; i < count; i++)
		end = compile(end, &rules[i]);
	*end++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
	program.len = (unsigned short)(end - code);
	ASSERT_EQ(0, filter_enter_kernel(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
	ASSERT_EQ(0, filter_enter_kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

void filter_install(const struct filter_rule *rules, size_t count, unsigned int flags)
{
	install(rules, count, SECCOMP_RET_ALLOW, flags);
}

void filter_like_glibc_malloc(const uint32_t *others, size_t count)
{
	struct filter_rule rules[RULES_MAX] = {
		{ .call = SYS_brk },
		{ SYS_mmap, 0, 3, ~(uint32_t)(MAP_FIXED | MAP_NORESERVE),
		  MAP_PRIVATE | MAP_ANONYMOUS },
		{ .call = SYS_munmap },
		{ .call = SYS_mprotect },
		{ SYS_mremap, 0, 3, UINT32_MAX, MREMAP_MAYMOVE },
		{ SYS_madvise, 0, 2, UINT32_MAX, MADV_DONTNEED },
		{ SYS_futex, 0, 1, UINT32_MAX, FUTEX_WAIT_PRIVATE },
		{ SYS_futex, 0, 1, UINT32_MAX, FUTEX_WAKE_PRIVATE },
		{ .call = SYS_write },
		{ .call = SYS_exit_group },
	};
	size_t used = 1;

	while (rules[used].call)
		used++;
	ASSERT_GE(RULES_MAX, used + count);
	for (size_t i = 0; i < count; i++)
		rules[used++].call = others[i];
	for (size_t i = 0; i < used; i++)
		rules[i].action = SECCOMP_RET_ALLOW;
	install(rules, used, FILTER_KILL, SECCOMP_FILTER_FLAG_TSYNC);
}

void filter_call(uint32_t call, uint32_t action, unsigned int flags)
{
	const struct filter_rule rule = { .call = call, .action = action };

	filter_install(&rule, 1, flags);
}

static void filter_calls(const uint32_t *calls, size_t count, uint32_t action)
{
	struct filter_rule rules[RULES_MAX];

	ASSERT_GE(RULES_MAX, count);
	for (size_t i = 0; i < count; i++)
		rules[i] = (struct filter_rule){ .call = calls[i], .action = action };
	filter_install(rules, count, 0);
}

void filter_userfaultfd(uint32_t action)
{
	const struct filter_rule rules[] = {
		{ .call = SYS_userfaultfd, .action = action },
		{ SYS_ioctl, action, 1, UINT32_MAX, IOCTL_NEW_USERFAULTFD },
	};

	filter_install(rules, ARRAY_SIZE(rules), 0);
}

void filter_like_docker(void)
{
	static const uint32_t refused[] = {
		SYS_io_uring_setup, SYS_io_uring_enter,	 SYS_io_uring_register, SYS_move_pages,
		SYS_migrate_pages,  SYS_mbind,		 SYS_get_mempolicy,	SYS_set_mempolicy,
		SYS_pidfd_getfd,    SYS_process_madvise, SYS_perf_event_open,	SYS_unshare,
	};

	filter_calls(refused, ARRAY_SIZE(refused), FILTER_REFUSE(EPERM));
	filter_call(SYS_clone3, FILTER_REFUSE(ENOSYS), 0);
	filter_userfaultfd(FILTER_REFUSE(EPERM));
}

void filter_like_redis_unit(void)
{
	static const uint32_t fatal[] = {
		SYS_mbind,
		SYS_move_pages,
		SYS_migrate_pages,
		SYS_set_mempolicy,
		SYS_sched_setaffinity,
		SYS_sched_setattr,
		SYS_sched_setparam,
		SYS_sched_setscheduler,
		SYS_setpriority,
		SYS_ioprio_set,
		SYS_setrlimit,
		SYS_mincore,
		SYS_pidfd_getfd,
		SYS_perf_event_open,
		SYS_ptrace,
		SYS_bpf,
		SYS_pkey_alloc,
		SYS_pkey_free,
		SYS_pkey_mprotect,
		SYS_capset,
		SYS_chroot,
		SYS_setuid,
		SYS_setreuid,
		SYS_setresuid,
		SYS_setgroups,
		SYS_mount,
		SYS_syslog,
		SYS_seccomp,
	};

	filter_calls(fatal, ARRAY_SIZE(fatal), FILTER_KILL);
}
