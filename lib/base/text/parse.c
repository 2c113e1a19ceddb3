/* SPDX-License-Identifier: MIT */
/* Parses without the C library's locale, which may not have been set up yet. */
#include "base/text/parse.h"

#include <string.h>

#include "base/compiler.h"
#include "base/kernel/clock.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

/* Leaves room to add a value to the time of day, or to an address. */
#define VALUE_MAX 0x1p62

struct unit {
	const char *names;
	uint64_t scale;
};

static const struct unit size_units[] = {
	{ "|b|byte|bytes", 1 }, { "k|kb|ki|kib", KIB },	     { "m|mb|mi|mib", MIB },
	{ "g|gb|gi|gib", GIB }, { "t|tb|ti|tib", KIB *GIB }, { NULL, 0 },
};

static const struct unit time_units[] = {
	{ "us|usec", MICROSECOND },
	{ "ms|msec|millisecond|milliseconds", MILLISECOND },
	{ "|s|sec|secs|second|seconds", SECOND },
	{ "m|min|mins|minute|minutes", 60 * SECOND },
	{ "h|hr|hour|hours", 3600 * SECOND },
	{ NULL, 0 },
};

static int parse_lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool parse_has_prefix(const char *text, const char *word, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (parse_lower(text[i]) != parse_lower(word[i]))
			return false;
	}
	return true;
}

bool parse_starts_with(const char *text, const char *word)
{
	return parse_has_prefix(text, word, strlen(word));
}

bool parse_is_one_of(const char *text, const char *words)
{
	text += strspn(text, SPACES);
	for (;;) {
		size_t length = strcspn(words, "|");

		if (parse_has_prefix(text, words, length) &&
		    !text[length + strspn(text + length, SPACES)])
			return true;
		if (!words[length])
			return false;
		words += length + 1;
	}
}

bool parse_is_off(const char *text)
{
	return parse_is_one_of(text, "0|off|no|false|none");
}

bool parse_is_zero(const char *text)
{
	const size_t length = parse_trim(&text);

	return *text == '0' && strspn(text, "0.") == length;
}

size_t parse_trim(const char **text)
{
	size_t length;

	*text += strspn(*text, SPACES);
	length = strlen(*text);
	while (length && strchr(SPACES, (*text)[length - 1]))
		length--;
	return length;
}

static bool parse_quantity(const char *text, const struct unit *unit, uint64_t *result)
{
	double digits = 0, divisor = 1;
	size_t whole, fraction = 0;

	text += strspn(text, SPACES);
	whole = strspn(text, DIGITS);
	for (size_t i = 0; i < whole; i++)
		digits = digits * 10 + (*text++ - '0');
	if (*text == '.')
		fraction = strspn(++text, DIGITS);
	for (size_t i = 0; i < fraction; i++) {
		digits = digits * 10 + (*text++ - '0');
		divisor *= 10;
	}
	if (!whole && !fraction)
		return false;

	for (; unit->names; unit++) {
		double value = digits * (double)unit->scale / divisor;

		if (parse_is_one_of(text, unit->names) && value <= VALUE_MAX) {
			*result = (uint64_t)value;
			return true;
		}
	}
	return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	return parse_quantity(text, size_units, bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	return parse_quantity(text, time_units, nanoseconds);
}

bool parse_count(const char *text, uint64_t *count)
{
	static const struct unit none[] = { { "", 1 }, { NULL, 0 } };

	return !strchr(text, '.') && parse_quantity(text, none, count);
}
