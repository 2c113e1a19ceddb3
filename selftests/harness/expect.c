// SPDX-License-Identifier: MIT
/* Evaluates checks and records what they find. */
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/harness/internal.h"

struct report *harness_report;

static atomic_bool failed_without_report;

static const char *const relation_names[] = {
	[HARNESS_EQ] = "==", [HARNESS_NE] = "!=", [HARNESS_LT] = "<",		[HARNESS_LE] = "<=",
	[HARNESS_GT] = ">",  [HARNESS_GE] = ">=", [HARNESS_MATCH] = "to match",
};

static atomic_bool *failed_flag(void)
{
	return harness_report ? &harness_report->failed : &failed_without_report;
}

bool harness_failed(void)
{
	return atomic_load(failed_flag());
}

static void log_append(const char *text, size_t length)
{
	size_t start;

	if (!harness_report) {
		if (write(STDERR_FILENO, text, length) < 0)
			atomic_store(failed_flag(), true);
		return;
	}
	start = atomic_fetch_add(&harness_report->log_length, length);
	if (start + length < sizeof(harness_report->log))
		memcpy(harness_report->log + start, text, length);
}

void harness_log(const char *format, ...)
{
	int saved_errno = errno;
	va_list arguments;
	char line[1024];
	size_t length;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	length = strlen(line);
	line[length] = '\n';
	log_append(line, length + 1);
	errno = saved_errno;
}

/* Relaxed, so that a check that holds orders nothing and hides no race from the sanitizer. */
static bool record(bool held)
{
	if (harness_report && !atomic_load_explicit(&harness_report->checked, memory_order_relaxed))
		atomic_store_explicit(&harness_report->checked, true, memory_order_relaxed);
	if (!held)
		atomic_store(failed_flag(), true);
	return held;
}

static bool relation_holds(enum harness_relation relation, __int128 left, __int128 right)
{
	switch (relation) {
	case HARNESS_NE:
		return left != right;
	case HARNESS_LT:
		return left < right;
	case HARNESS_LE:
		return left <= right;
	case HARNESS_GT:
		return left > right;
	case HARNESS_GE:
		return left >= right;
	default:
		return left == right;
	}
}

static void format_number(char *text, size_t size, __int128 number)
{
	if (number < 4096)
		snprintf(text, size, "%jd", (intmax_t)number);
	else
		snprintf(text, size, "%ju, %#jx", (uintmax_t)number, (uintmax_t)number);
}

bool harness_check_numbers(const struct harness_check *check, __int128 left, __int128 right)
{
	int saved_errno = errno;
	char left_text[48], right_text[48];

	if (record(relation_holds(check->relation, left, right)))
		return true;
	format_number(left_text, sizeof(left_text), left);
	format_number(right_text, sizeof(right_text), right);
	harness_log("%s:%d: expected %s (%s) %s %s (%s); errno is %d", check->file, check->line,
		    check->left, left_text, relation_names[check->relation], check->right,
		    right_text, saved_errno);
	errno = saved_errno;
	return false;
}

static bool strings_hold(enum harness_relation relation, const char *left, const char *right)
{
	if (relation == HARNESS_MATCH)
		return left && right && fnmatch(left, right, 0) == 0;
	return relation_holds(relation, left && right ? strcmp(left, right) : left != right, 0);
}

bool harness_check_strings(const struct harness_check *check, const char *left, const char *right)
{
	if (record(strings_hold(check->relation, left, right)))
		return true;
	harness_log("%s:%d: expected %s (\"%s\") %s %s (\"%s\")", check->file, check->line,
		    check->left, left ? left : "(null)", relation_names[check->relation],
		    check->right, right ? right : "(null)");
	return false;
}

void harness_stop(void)
{
	record(false);
	body_tear_down();
	_exit(1);
}

void harness_skip(const char *format, ...)
{
	char reason[sizeof(harness_report->skip_reason)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	if (!harness_report) {
		harness_log("%s", reason);
		_exit(4);
	}
	memcpy(harness_report->skip_reason, reason, strlen(reason) + 1);
	atomic_store(&harness_report->skipped, true);
	body_tear_down();
	_exit(0);
}
