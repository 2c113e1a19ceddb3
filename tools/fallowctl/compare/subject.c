/* SPDX-License-Identifier: MIT */
/* Knows the built-in subjects, reads the user's, and turns one into an environment. */
#include "tools/fallowctl/compare/subject.h"

#include <ctype.h>
#include <stdlib.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/command.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/environment.h"

static const struct subject peers[] = {
	{ .name = "jemalloc", .library = "libjemalloc.so.2" },
	{ .name = "tcmalloc", .library = "libtcmalloc_minimal.so.4" },
	{ .name = "mimalloc2", .library = "libmimalloc.so.2" },
	{ .name = "mimalloc3", .library = "libmimalloc.so.3" },
};

static struct subject *subject_find(const struct subject_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++) {
		if (!strcmp(list->subjects[i].name, name))
			return &list->subjects[i];
	}
	return NULL;
}

static struct subject subject_get(const struct subject_list *known, const char *name)
{
	const struct subject *subject = subject_find(known, name);
	char *names;

	if (subject)
		return *subject;
	names = text_format("%s", "");
	for (size_t i = 0; i < known->count; i++) {
		char *longer = text_format("%s %s", names, known->subjects[i].name);

		free(names);
		names = longer;
	}
	command_misused("unknown subject '%s'; these are known:%s", name, names);
}

/* Replaces any subject of the same name. */
static void subject_put(struct subject_list *list, struct subject subject)
{
	struct subject *slot = subject_find(list, subject.name);

	if (!slot)
		slot = ARRAY_APPEND(list->subjects, list->count);
	*slot = subject;
}

/* Copies the array of settings, which a variant shares with its base. */
static void subject_add_setting(struct subject *subject, char *setting)
{
	char **settings = array_resize(NULL, subject->setting_count + 1, sizeof(*settings));

	for (size_t i = 0; i < subject->setting_count; i++)
		settings[i] = subject->settings[i];
	settings[subject->setting_count++] = setting;
	subject->settings = settings;
	if (text_starts_with(setting, "FALLOW_PAGER="))
		subject->pager_mode = NULL;
}

void subject_add_built_in(struct subject_list *known)
{
	static const char *const modes[] = { "uffd", "faults", "thread", "off" };
	struct subject glibc = { "glibc", SUBJECT_GLIBC_LIBRARY, .by_default = true };
	struct subject fallow = { "fallow", environment_locate_preload(PRELOAD_MALLOC),
				  .by_default = true };
	struct subject pymalloc = { .name = "pymalloc", .library = SUBJECT_GLIBC_LIBRARY };

	subject_put(known, glibc);
	subject_add_setting(&pymalloc, text_format("PYTHONMALLOC=%s", pymalloc.name));
	subject_put(known, pymalloc);
	subject_put(known, fallow);

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct subject variant = { .library = fallow.library };

		variant.name = text_format("fallow:%s", modes[i]);
		subject_add_setting(&variant, text_format("FALLOW_PAGER=%s", modes[i]));
		variant.pager_mode = modes[i];
		subject_put(known, variant);
	}
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		struct subject peer = peers[i];

		peer.optional = true;
		peer.by_default = true;
		subject_put(known, peer);
	}
}

/* Returns a copy of the NAME in NAME=REST, or NULL if a part is missing or NAME has a comma. */
static char *subject_split_name(const char *argument, const char **rest)
{
	size_t length = strcspn(argument, "=,");

	if (!length || argument[length] != '=' || !argument[length + 1])
		return NULL;
	*rest = argument + length + 1;
	return text_format("%.*s", (int)length, argument);
}

void subject_add_peer(struct subject_list *known, const char *argument)
{
	struct subject peer = { .by_default = true };

	peer.name = subject_split_name(argument, &peer.library);
	if (!peer.name)
		command_misused("--peer takes NAME=LIBRARY, not '%s'", argument);
	/* The command may change directory before it starts others. */
	if (strchr(peer.library, '/')) {
		const char *absolute = realpath(peer.library, NULL);

		if (!absolute)
			command_fail(EXIT_FAILURE, "%s: cannot preload %s: %m", peer.name,
				     peer.library);
		peer.library = absolute;
	}
	subject_put(known, peer);
}

static bool is_assignment(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length && text[length] == '=';
}

/* A value may hold commas, as jemalloc's MALLOC_CONF does. Only a comma before NAME= ends it. */
static const char *assignment_end(const char *text)
{
	const char *end = strchrnul(text, ',');

	while (*end && !is_assignment(end + 1))
		end = strchrnul(end + 1, ',');
	return end;
}

void subject_add_variant(struct subject_list *known, const char *argument)
{
	const char *rest, *end;
	char *name = subject_split_name(argument, &rest);
	struct subject variant;
	char *base;

	end = name ? strchrnul(rest, ',') : NULL;
	if (!end || (*end && !is_assignment(end + 1)))
		command_misused("--subject takes NAME=BASE,VARIABLE=VALUE,..., not '%s'", argument);
	base = text_format("%.*s", (int)(end - rest), rest);
	variant = subject_get(known, base);
	free(base);

	variant.name = name;
	variant.by_default = true;
	while (*end) {
		rest = end + 1;
		end = assignment_end(rest);
		subject_add_setting(&variant, text_format("%.*s", (int)(end - rest), rest));
	}
	subject_put(known, variant);
}

struct subject_list subject_select(const struct subject_list *known, const char *names, bool python)
{
	struct subject_list chosen = { 0 };
	char *copy, *rest;

	if (!names) {
		for (size_t i = 0; i < known->count; i++) {
			const struct subject *subject = &known->subjects[i];

			if (subject->by_default || (python && !strcmp(subject->name, "pymalloc")))
				subject_put(&chosen, *subject);
		}
		return chosen;
	}
	copy = rest = text_format("%s", names);
	while (rest) {
		const char *name = strsep(&rest, ",");

		if (subject_find(&chosen, name))
			command_misused("--subjects names '%s' twice", name);
		subject_put(&chosen, subject_get(known, name));
	}
	free(copy);
	return chosen;
}

void subject_apply(const struct subject *subject)
{
	for (size_t i = 0; i < subject->setting_count; i++) {
		if (putenv(subject->settings[i]))
			command_fail(EXIT_FAILURE, "cannot set %s: %m", subject->settings[i]);
	}
	if (strcmp(subject->library, SUBJECT_GLIBC_LIBRARY) != 0)
		environment_add_preload(subject->library);
}
