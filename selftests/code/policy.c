/* SPDX-License-Identifier: MIT */
/* The mode follows the process's policy, and a refusal names that policy. */
#include <sys/mman.h>

#include "selftests/code/support/space.h"
#include "selftests/harness/filter.h"

static void use_space(void)
{
	const struct fallow_code *code = install(EMIT_SIZE, 1);

	change(code, 2);
	EXPECT_EQ(2, call(code));
	EXPECT_TRUE(write_faults(code->start));
}

static void expect_mode(enum fallow_code_mode mode)
{
	if (!SPACE_TRY())
		FAIL("%s", error.message);
	EXPECT_EQ(mode, space_stats().mode);
	use_space();
	EXPECT_EQ(0, spawn_fork(use_space));
}

static void expect_refusal(enum fallow_code_mode mode, const char *message)
{
	size_t mappings;

	EXPECT_NULL(SPACE_TRY(.mode = mode));
	mappings = process_mappings();
	EXPECT_NULL(SPACE_TRY(.mode = mode));
	EXPECT_MATCH(message, error.message);
	EXPECT_LE(process_mappings(), mappings + SANITIZER_MAPPINGS);
}

/* As systemd does on kernels without PR_SET_MDWE. */
static void filter_write_execute(void)
{
	const struct filter_rule rules[] = {
		{ SYS_mmap, FILTER_REFUSE(EPERM), 2, PROT_WRITE | PROT_EXEC,
		  PROT_WRITE | PROT_EXEC },
		{ SYS_mprotect, FILTER_REFUSE(EPERM), 2, PROT_EXEC, PROT_EXEC },
		{ SYS_pkey_mprotect, FILTER_REFUSE(EPERM), 2, PROT_EXEC, PROT_EXEC },
	};

	filter_install(rules, ARRAY_SIZE(rules), 0);
}

static void filter_executable_mappings(void)
{
	filter_install(
		&(struct filter_rule){ SYS_mmap, FILTER_REFUSE(EPERM), 2, PROT_EXEC, PROT_EXEC }, 1,
		0);
}

TEST(default_is_a_key_where_there_are_keys)
{
	require_mode(FALLOW_CODE_KEY);
	expect_mode(FALLOW_CODE_KEY);
}

static void take_every_key(void)
{
	while (pkey_alloc(0, 0) >= 0)
		continue;
}

TEST(default_is_mprotect_where_there_is_no_key)
{
	take_every_key();
	expect_refusal(FALLOW_CODE_KEY, "*no protection key*");
	expect_mode(FALLOW_CODE_MPROTECT);
}

static void filter_keys_and_userfaultfd(void)
{
	filter_call(SYS_pkey_alloc, FILTER_KILL, 0);
	filter_userfaultfd(FILTER_KILL);
}

TEST_WITH(filter_that_kills_is_not_provoked, .before_exec = filter_keys_and_userfaultfd)
{
	expect_mode(FALLOW_CODE_MPROTECT);
}

TEST_WITH(mdwe_allows_key_mode, .before_exec = deny_write_execute)
{
	require_mode(FALLOW_CODE_KEY);
	expect_mode(FALLOW_CODE_KEY);
}

TEST_WITH(mdwe_gives_dual_mode_where_there_is_no_key, .before_exec = deny_write_execute)
{
	take_every_key();
	expect_refusal(FALLOW_CODE_MPROTECT, "cannot make*executable: PR_SET_MDWE*forbids it");
	expect_mode(FALLOW_CODE_DUAL);
}

TEST_WITH(systemds_filter_gives_dual_mode, .before_exec = filter_write_execute)
{
	expect_refusal(FALLOW_CODE_MPROTECT, "cannot make*executable: a seccomp filter*forbids it");
	expect_mode(FALLOW_CODE_DUAL);
}

TEST(where_no_mode_is_allowed_each_policy_is_named)
{
	deny_write_execute();
	filter_executable_mappings();
	expect_refusal(FALLOW_CODE_AUTO,
		       "*PR_SET_MDWE*; cannot map code twice: a seccomp filter*it");
}

TEST(refused_membarrier_is_named)
{
	filter_call(SYS_membarrier, FILTER_REFUSE(ENOSYS), 0);
	expect_refusal(FALLOW_CODE_AUTO, "*membarrier: a seccomp filter*");
}

static void expect_published_code_to_outlast(void (*policy)(void), const char *message)
{
	static const char bytes[128 * KIB];
	struct fallow_code_scope *scope;
	struct fallow_code *code, *neighbour;

	ASSERT_NE(NULL, SPACE_TRY(.mode = FALLOW_CODE_MPROTECT));
	code = install(EMIT_SIZE, 1);
	policy();
	scope = begin(FALLOW_CODE_QUIESCENT);
	EXPECT_LT(fallow_code_patch(scope, code, EMIT_CONSTANT_OFFSET, bytes, 8, &error), 0);
	EXPECT_MATCH(message, error.message);
	neighbour = add(scope, EMIT_SIZE, 2);
	EXPECT_LT(fallow_code_end(scope, &error), 0);
	EXPECT_MATCH(message, error.message);
	fallow_code_free(neighbour);
	EXPECT_NULL(fallow_code_install(space, bytes, sizeof(bytes), NULL, &error));
	EXPECT_MATCH(message, error.message);
	EXPECT_EQ(1, call(code));
	EXPECT_TRUE(write_faults((const char *)code->start + geometry_page()));
	EXPECT_EQ(1, space_stats().blocks);
}

TEST_WITH(late_mdwe_loses_no_code, .env = { "FALLOW_PAGER=off" })
{
	expect_published_code_to_outlast(deny_write_execute, "cannot p* code: PR_SET_MDWE*");
}

TEST_WITH(late_filter_loses_no_code, .env = { "FALLOW_PAGER=off" })
{
	expect_published_code_to_outlast(filter_write_execute, "cannot p* code: a seccomp*");
}

TEST_HARNESS_MAIN
