/* SPDX-License-Identifier: MIT */
/*
 * Checks. EXPECT_* fails the test and goes on; ASSERT_* also ends the calling process.
 *
 * They work in any function, thread or forked child of a test, and use neither malloc nor a
 * descriptor. Operands are integers or pointers, evaluated once and in order, and compared by value
 * whatever their signedness. A test that checks nothing fails.
 */
#ifndef SELFTESTS_EXPECT_H
#define SELFTESTS_EXPECT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
#include <type_traits>
extern "C" {
#endif

enum harness_relation {
	HARNESS_EQ,
	HARNESS_NE,
	HARNESS_LT,
	HARNESS_LE,
	HARNESS_GT,
	HARNESS_GE,
	HARNESS_MATCH,
};

struct harness_check {
	const char *file;
	int line;
	enum harness_relation relation;
	const char *left;
	const char *right;
};

bool harness_check_numbers(const struct harness_check *check, __int128 left, __int128 right);
bool harness_check_strings(const struct harness_check *check, const char *left, const char *right);
void harness_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
void harness_skip(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void harness_stop(void) __attribute__((noreturn));

#ifdef __cplusplus
}

template <typename T> static inline __int128 harness_number(T value)
{
	static_assert(!std::is_floating_point_v<T>, "compare integers or pointers");
	return std::is_signed_v<T> ? (__int128)(intptr_t)value : (__int128)(uintptr_t)value;
}
#else
#define harness_number(value)                                                                    \
	({                                                                                       \
		__auto_type harness_value = (value);                                             \
		_Static_assert(_Generic(harness_value, float : 0, double : 0, default : 1),      \
			       "compare integers or pointers");                                  \
		_Generic(harness_value, char : 1, signed char : 1, short : 1, int : 1, long : 1, \
			 long long : 1, default : 0) ?                                           \
			(__int128)(intptr_t)harness_value :                                      \
			(__int128)(uintptr_t)harness_value;                                      \
	})
#endif

#define HARNESS_CHECK(kind, type, relation, left, right, left_text, right_text)                   \
	({                                                                                        \
		static const struct harness_check harness_site = { __FILE__, __LINE__,            \
								   HARNESS_##relation, left_text, \
								   right_text };                  \
		type harness_left = (left);                                                       \
		type harness_right = (right);                                                     \
		harness_check_##kind(&harness_site, harness_left, harness_right);                 \
	})

#define HARNESS_NUMBERS(relation, left, right, ...)                                             \
	HARNESS_CHECK(numbers, __int128, relation, harness_number(left), harness_number(right), \
		      __VA_ARGS__)
#define HARNESS_STRINGS(...) HARNESS_CHECK(strings, const char *, __VA_ARGS__)
#define HARNESS_OR_STOP(held) ((held) ? (void)0 : harness_stop())

/* Each EXPECT_* is an expression that says whether the check held. */
#define EXPECT_EQ(a, b) HARNESS_NUMBERS(EQ, a, b, #a, #b)
#define EXPECT_NE(a, b) HARNESS_NUMBERS(NE, a, b, #a, #b)
#define EXPECT_LT(a, b) HARNESS_NUMBERS(LT, a, b, #a, #b)
#define EXPECT_LE(a, b) HARNESS_NUMBERS(LE, a, b, #a, #b)
#define EXPECT_GT(a, b) HARNESS_NUMBERS(GT, a, b, #a, #b)
#define EXPECT_GE(a, b) HARNESS_NUMBERS(GE, a, b, #a, #b)
#define EXPECT_TRUE(a) HARNESS_NUMBERS(EQ, 1, !!(a), "true", #a)
#define EXPECT_FALSE(a) HARNESS_NUMBERS(EQ, 0, !!(a), "false", #a)
#define EXPECT_NULL(a) HARNESS_NUMBERS(EQ, 0, a, "NULL", #a)
#define EXPECT_STREQ(a, b) HARNESS_STRINGS(EQ, a, b, #a, #b)
#define EXPECT_STRNE(a, b) HARNESS_STRINGS(NE, a, b, #a, #b)
/* The whole of @text matches the shell pattern. */
#define EXPECT_MATCH(pattern, text) HARNESS_STRINGS(MATCH, pattern, text, #pattern, #text)

#define ASSERT_EQ(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(EQ, a, b, #a, #b))
#define ASSERT_NE(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(NE, a, b, #a, #b))
#define ASSERT_LT(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(LT, a, b, #a, #b))
#define ASSERT_LE(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(LE, a, b, #a, #b))
#define ASSERT_GT(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(GT, a, b, #a, #b))
#define ASSERT_GE(a, b) HARNESS_OR_STOP(HARNESS_NUMBERS(GE, a, b, #a, #b))
#define ASSERT_TRUE(a) HARNESS_OR_STOP(HARNESS_NUMBERS(EQ, 1, !!(a), "true", #a))
#define ASSERT_FALSE(a) HARNESS_OR_STOP(HARNESS_NUMBERS(EQ, 0, !!(a), "false", #a))
#define ASSERT_NULL(a) HARNESS_OR_STOP(HARNESS_NUMBERS(EQ, 0, a, "NULL", #a))
#define ASSERT_STREQ(a, b) HARNESS_OR_STOP(HARNESS_STRINGS(EQ, a, b, #a, #b))
#define ASSERT_STRNE(a, b) HARNESS_OR_STOP(HARNESS_STRINGS(NE, a, b, #a, #b))
#define ASSERT_MATCH(pattern, text) \
	HARNESS_OR_STOP(HARNESS_STRINGS(MATCH, pattern, text, #pattern, #text))

/* Adds a line to the test's report; takes a printf format. */
#define TH_LOG(...) harness_log(__VA_ARGS__)
/* Fails as an ASSERT_* does; takes the reason as a printf format. */
#define FAIL(...) (harness_log(__VA_ARGS__), harness_stop())
/* Ends the test as skipped, unless it has already failed; takes the reason as a printf format. */
#define SKIP(...) harness_skip(__VA_ARGS__)

#endif
