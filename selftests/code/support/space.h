/* SPDX-License-Identifier: MIT */
/* One code space, in each of the ways that it can be protected. */
#ifndef SELFTESTS_CODE_SPACE_H
#define SELFTESTS_CODE_SPACE_H

#include <errno.h>
#include <string.h>

#include <fallow/fallow.h>

#include "base/kernel/geometry.h"
#include "selftests/code/support/emit.h"
#include "selftests/harness/process.h"
#include "selftests/harness/spawn.h"

/* How many mappings a sanitizer's own allocator may add. */
#ifdef __SANITIZE_THREAD__
#define SANITIZER_MAPPINGS 64
#else
#define SANITIZER_MAPPINGS 0
#endif

extern struct fallow_code_space *space;
extern struct fallow_error error;

/* Skips the test if @mode needs a protection key, and the kernel has none. */
void require_mode(enum fallow_code_mode mode);

/* Takes the fields of a struct fallow_code_options, and sets space and error. */
#define SPACE_TRY(...)                                                                      \
	(space = fallow_code_space_create(                                                  \
		 &(struct fallow_code_options){ .size = sizeof(struct fallow_code_options), \
						__VA_ARGS__ },                              \
		 &error))

struct fallow_code_stats space_stats(void);

/* These stop the test if they fail. */
struct fallow_code_scope *begin(unsigned int flags);
void end(struct fallow_code_scope *scope);

/* A function of @size bytes that returns @value: in a scope, or in one of its own. */
struct fallow_code *add(struct fallow_code_scope *scope, size_t size, uint64_t value);
struct fallow_code *install(size_t size, uint64_t value);

/* Makes such a function return @value, in a quiescent scope. */
void change(const struct fallow_code *code, uint64_t value);

static inline uint64_t call(const struct fallow_code *code)
{
	return emit_run(code->start, 0);
}

/* Whether writing a zero at @address faults. */
bool write_faults(const void *address);

/* How many of the process's mappings are both writable and executable. */
size_t writable_and_executable_mappings(void);

/* Turns on PR_SET_MDWE, or skips the test. */
void deny_write_execute(void);

#define CODE_VARIANT(fixture, name, code_mode, pager, who)                                       \
	FIXTURE_VARIANT_ADD_WITH(fixture, name, .env = { "FALLOW_PAGER=" pager }, .user = (who)) \
	{                                                                                        \
		FALLOW_CODE_##code_mode, sizeof(pager) == sizeof("auto")                         \
	}

/* Follows FIXTURE(). variant->may_copy is whether it may use a userfaultfd. */
#define FIXTURE_CODE_MODES(fixture)                                    \
	FIXTURE_VARIANT(fixture)                                       \
	{                                                              \
		enum fallow_code_mode mode;                            \
		bool may_copy;                                         \
	};                                                             \
	CODE_VARIANT(fixture, key, KEY, "off", USER_CALLER);           \
	CODE_VARIANT(fixture, mprotect, MPROTECT, "off", USER_CALLER); \
	CODE_VARIANT(fixture, copy, MPROTECT, "auto", USER_ORDINARY);  \
	CODE_VARIANT(fixture, dual, DUAL, "off", USER_ORDINARY)

/* A fixture that has a space in each mode. */
#define FIXTURE_SPACE(fixture)                                     \
	FIXTURE(fixture){};                                        \
	FIXTURE_CODE_MODES(fixture);                               \
	FIXTURE_SETUP(fixture)                                     \
	{                                                          \
		require_mode(variant->mode);                       \
		ASSERT_NE(NULL, SPACE_TRY(.mode = variant->mode)); \
	}                                                          \
	FIXTURE_TEARDOWN(fixture)                                  \
	{                                                          \
		fallow_code_space_destroy(space);                  \
	}                                                          \
	struct fixture##_self

#endif
