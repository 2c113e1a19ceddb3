/* SPDX-License-Identifier: MIT */
/*
 * Declares tests, fixtures and variants, after the conventions of the kernel's kselftest.
 *
 * Fallow reads its settings once, so each test runs in a freshly executed copy of its program: in
 * a process group and an empty directory of its own, with no FALLOW_ variable but those it asks for.
 */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "selftests/harness/expect.h"

#ifdef __cplusplus
/* Unlike C, C++ warns of the fields that a designated initialiser leaves at zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
extern "C" {
#endif

#define HARNESS_ENV_MAX 6

enum harness_user {
	USER_CALLER,
	USER_ROOT,     /* skipped unless the caller is root */
	USER_ORDINARY, /* nobody, if the caller is root */
};

/**
 * struct harness_options - How a test is started and how it must end.
 * @env: "NAME=value" sets a variable and "NAME" removes it.
 * @user: Who runs it.
 * @before_exec: Called as @user just before the exec. It may assert or skip.
 * @timeout: Seconds until it is killed; 0 for 30. SELFTEST_TIMEOUT_SCALE multiplies it.
 * @signal: The signal that must end its body.
 * @message: A shell pattern that exactly one line of its output must match.
 *
 * Variants use the first three, and a test's own are applied after its variant's.
 */
struct harness_options {
	const char *env[HARNESS_ENV_MAX];
	enum harness_user user;
	void (*before_exec)(void);
	unsigned int timeout;
	int signal;
	const char *message;
};

struct harness_variant {
	const char *name;
	const void *data;
	struct harness_options options;
	struct harness_variant *next;
};

typedef void harness_step(void *self, const void *variant);

struct harness_fixture {
	const char *name;
	harness_step *setup;
	harness_step *teardown;
	struct harness_variant *variants;
};

struct harness_test {
	const char *name;
	struct harness_fixture *fixture;
	void *self;
	harness_step *body;
	struct harness_options options;
	struct harness_test *next;
};

extern struct harness_fixture harness_global_fixture;

void harness_add_test(struct harness_test *test);
void harness_add_variant(struct harness_fixture *fixture, struct harness_variant *variant);
int harness_main(int argc, char **argv);

/* SELFTEST_TIMEOUT_SCALE, which emulated machines raise; 1 if unset. */
unsigned int harness_timeout_scale(void);

/* Whether this is one of the guests: slow, and the test's own to reconfigure. */
bool harness_in_guest(void);

/* The number in the environment variable @name, such as SELFTEST_SEED. */
uint64_t harness_setting(const char *name, uint64_t otherwise);

#ifdef __cplusplus
}
#endif

#define HARNESS_UNUSED __attribute__((unused))
#define HARNESS_AT_START(name) __attribute__((constructor)) static void name(void)

/* Opens a function of self and variant, and defines NAME_step, which calls it untyped. */
#define HARNESS_STEP(fixture, name)                                                             \
	static void name(FIXTURE_DATA(fixture) *, const FIXTURE_VARIANT(fixture) *);            \
	static void name##_step(void *self, const void *variant)                                \
	{                                                                                       \
		name((FIXTURE_DATA(fixture) *)self, (const FIXTURE_VARIANT(fixture) *)variant); \
	}                                                                                       \
	static void name(FIXTURE_DATA(fixture) * self HARNESS_UNUSED,                           \
			 const FIXTURE_VARIANT(fixture) * variant HARNESS_UNUSED)

/* A test without a fixture. The further arguments initialise a struct harness_options. */
#define TEST_WITH(name, ...)                                                                      \
	static harness_step test_##name;                                                          \
	HARNESS_AT_START(add_test_##name)                                                         \
	{                                                                                         \
		static struct harness_test test = {                                               \
			#name, &harness_global_fixture, NULL, test_##name, { __VA_ARGS__ }, NULL, \
		};                                                                                \
		harness_add_test(&test);                                                          \
	}                                                                                         \
	static void test_##name(void *no_self HARNESS_UNUSED, const void *no_variant HARNESS_UNUSED)

#define TEST(name) TEST_WITH(name, .timeout = 0)
#define TEST_SIGNAL(name, number) TEST_WITH(name, .signal = (number))

#define FIXTURE_DATA(fixture) struct fixture##_self
#define FIXTURE_VARIANT(fixture) struct fixture##_variant

/* Followed by the members of self, which start at zero. Setup and teardown are optional. */
#define FIXTURE(fixture)                                                                  \
	FIXTURE_VARIANT(fixture);                                                         \
	static struct harness_fixture fixture##_fixture = { #fixture, NULL, NULL, NULL }; \
	FIXTURE_DATA(fixture)

#define HARNESS_HOOK(fixture, hook)                                    \
	static harness_step fixture##_##hook##_hook_step;              \
	HARNESS_AT_START(add_##fixture##_##hook)                       \
	{                                                              \
		fixture##_fixture.hook = fixture##_##hook##_hook_step; \
	}                                                              \
	HARNESS_STEP(fixture, fixture##_##hook##_hook)

#define FIXTURE_SETUP(fixture) HARNESS_HOOK(fixture, setup)
/* Runs once setup has finished, unless the body is ended by a signal or by another thread. */
#define FIXTURE_TEARDOWN(fixture) HARNESS_HOOK(fixture, teardown)

/* Followed by the variant's initialiser. The further arguments are as for TEST_WITH(). */
#define FIXTURE_VARIANT_ADD_WITH(fixture, name, ...)                            \
	extern const FIXTURE_VARIANT(fixture) fixture##_variant_##name;         \
	HARNESS_AT_START(add_##fixture##_variant_##name)                        \
	{                                                                       \
		static struct harness_variant variant = {                       \
			#name, &fixture##_variant_##name, { __VA_ARGS__ }, NULL \
		};                                                              \
		harness_add_variant(&fixture##_fixture, &variant);              \
	}                                                                       \
	const FIXTURE_VARIANT(fixture) fixture##_variant_##name =

#define FIXTURE_VARIANT_ADD(fixture, name) FIXTURE_VARIANT_ADD_WITH(fixture, name, .timeout = 0)

/* A test that runs once for each of its fixture's variants, and sees self and variant. */
#define TEST_F_WITH(fixture, name, ...)                                  \
	static harness_step test_##fixture##_##name##_step;              \
	HARNESS_AT_START(add_test_##fixture##_##name)                    \
	{                                                                \
		static FIXTURE_DATA(fixture) self;                       \
		static struct harness_test test = {                      \
			#name,		 &fixture##_fixture,             \
			&self,		 test_##fixture##_##name##_step, \
			{ __VA_ARGS__ }, NULL,                           \
		};                                                       \
		harness_add_test(&test);                                 \
	}                                                                \
	HARNESS_STEP(fixture, test_##fixture##_##name)

#define TEST_F(fixture, name) TEST_F_WITH(fixture, name, .timeout = 0)
#define TEST_F_TIMEOUT(fixture, name, seconds) TEST_F_WITH(fixture, name, .timeout = (seconds))
#define TEST_F_SIGNAL(fixture, name, number) TEST_F_WITH(fixture, name, .signal = (number))

/* The body must abort after one line of the form "fallow: ...@text...". */
#define TEST_F_ABORT(fixture, name, text) \
	TEST_F_WITH(fixture, name, .signal = SIGABRT, .message = "fallow: *" text "*")

#define TEST_HARNESS_MAIN                        \
	int main(int argc, char **argv)          \
	{                                        \
		return harness_main(argc, argv); \
	}

#endif
