/* SPDX-License-Identifier: MIT */
/* What the code space's tests share. */
#include "selftests/code/support/space.h"

#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#endif

struct fallow_code_space *space;
struct fallow_error error;

void require_mode(enum fallow_code_mode mode)
{
	int key;

	if (mode != FALLOW_CODE_KEY)
		return;
	key = pkey_alloc(0, 0);
	if (key < 0)
		SKIP("this processor has no protection keys");
	pkey_set(key, PKEY_DISABLE_ACCESS);
	pkey_free(key);
}

struct fallow_code_stats space_stats(void)
{
	struct fallow_code_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_code_stats_read(space, &stats));
	return stats;
}

struct fallow_code_scope *begin(unsigned int flags)
{
	struct fallow_error why;
	struct fallow_code_scope *scope = fallow_code_begin(space, flags, &why);

	if (!scope)
		FAIL("%s", why.message);
	return scope;
}

void end(struct fallow_code_scope *scope)
{
	struct fallow_error why;

	if (fallow_code_end(scope, &why))
		FAIL("%s", why.message);
}

struct fallow_code *add(struct fallow_code_scope *scope, size_t size, uint64_t value)
{
	struct fallow_error why;
	struct fallow_code *code = fallow_code_reserve(scope, size, NULL, &why);

	if (!code)
		FAIL("%s", why.message);
	emit_constant(fallow_code_writable(scope, code), value);
	return code;
}

struct fallow_code *install(size_t size, uint64_t value)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *code = add(scope, size, value);

	end(scope);
	return code;
}

void change(const struct fallow_code *code, uint64_t value)
{
	struct fallow_code_scope *scope = begin(FALLOW_CODE_QUIESCENT);

	ASSERT_EQ(0, fallow_code_patch(scope, code, EMIT_CONSTANT_OFFSET, &value, sizeof(value),
				       NULL));
	end(scope);
}

static _Thread_local sigjmp_buf after_fault;

static void leave_fault(int number)
{
	siglongjmp(after_fault, number);
}

bool write_faults(const void *address)
{
	const struct sigaction action = { .sa_handler = leave_fault };
	struct sigaction before;
	bool faulted;

	ASSERT_EQ(0, sigaction(SIGSEGV, &action, &before));
	faulted = sigsetjmp(after_fault, true);
	if (!faulted)
		*(volatile char *)address = 0;
	ASSERT_EQ(0, sigaction(SIGSEGV, &before, NULL));
	if (faulted)
		fallow_code_allow_reads();
	return faulted;
}

size_t writable_and_executable_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	size_t count = 0;

	ASSERT_NE(NULL, maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, " rwx") != NULL;
	ASSERT_EQ(0, fclose(maps));
	return count;
}

void deny_write_execute(void)
{
	if (prctl(PR_SET_MDWE, 1, 0, 0, 0))
		SKIP("PR_SET_MDWE needs Linux 6.3");
}
