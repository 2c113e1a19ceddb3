/* SPDX-License-Identifier: MIT */
/* Reads FALLOW_NUMA: "off", or entries such as "young=local,huge=interleave:0,2". */
#include "numa/setting.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/text/parse.h"

static const char *const kind_words[] = {
	[FALLOW_NUMA_DEFAULT] = "default|auto|on",
	[FALLOW_NUMA_LOCAL] = "local|localalloc",
	[FALLOW_NUMA_INTERLEAVE] = "interleave|interleaved",
	[FALLOW_NUMA_PREFERRED] = "preferred|prefer",
	[FALLOW_NUMA_BIND] = "bind|membind",
};

enum topology_request setting_request(const char *text)
{
	if (parse_is_off(text))
		return TOPOLOGY_IGNORED;
	return parse_is_one_of(text, "auto") ? TOPOLOGY_AS_FOUND : TOPOLOGY_ASKED_FOR;
}

int setting_make_policy(enum fallow_numa_policy kind, const char *nodes, struct policy *policy,
			struct fallow_error *error)
{
	*policy = (struct policy){ kind, topology.usable };
	switch (kind) {
	case FALLOW_NUMA_DEFAULT:
	case FALLOW_NUMA_LOCAL:
		return nodes ? error_set(error, -EINVAL,
					 "only interleave, preferred and bind take nodes") :
			       0;
	case FALLOW_NUMA_PREFERRED:
	case FALLOW_NUMA_BIND:
		if (!nodes)
			return error_set(error, -EINVAL,
					 "preferred and bind need nodes, as in bind:0");
		/* fall through */
	case FALLOW_NUMA_INTERLEAVE:
		return nodes ? nodes_parse(nodes, &topology.usable, &policy->nodes, error) : 0;
	}
	return error_set(error, -EINVAL, "there is no policy number %d", kind);
}

static int setting_parse_policy(char *text, struct policy *policy, struct fallow_error *error)
{
	const char *word = strsep(&text, ":");

	for (size_t kind = 0; kind < ARRAY_SIZE(kind_words); kind++) {
		if (parse_is_one_of(word, kind_words[kind]))
			return setting_make_policy((enum fallow_numa_policy)kind, text, policy,
						   error);
	}
	return error_set(error, -EINVAL,
			 "'%.40s' is not a policy; expected local, interleave, preferred or bind",
			 word);
}

/* "Non_movable" and "nonmovable" are "non-movable". */
static bool setting_names_space(const char *text, enum fallow_space space)
{
	for (const char *name = fallow_space_name(space);; text++, name++) {
		text += strspn(text, "-_ \t");
		name += *name == '-';
		if (!*name || (*text | ' ') != *name)
			return !*name && !*text;
	}
}

/* An entry without a space is for them all. */
static int setting_parse_entry(char *entry, struct policy policies[SPACE_COUNT],
			       struct fallow_error *error)
{
	const char *name = strchr(entry, '=') ? strsep(&entry, "=") : "all";
	struct policy policy;
	bool named = false;
	int result = setting_parse_policy(entry, &policy, error);

	if (result)
		return result;
	space_for_each(space) {
		if (parse_is_one_of(name, "all") || setting_names_space(name, space)) {
			policies[space] = policy;
			named = true;
		}
	}
	if (!named)
		return error_set(
			error, -EINVAL,
			"'%.40s' is not a space; expected malloc, young, old, non-movable, huge, "
			"read-only, snapshot, shared, code or all",
			name);
	return 0;
}

/* A comma that is followed by a digit is part of a list of nodes. */
static char *setting_end_of_entry(char *entry)
{
	char *end = entry + strcspn(entry, ",;");

	while (*end && strspn(end + 1 + strspn(end + 1, " \t"), "0123456789"))
		end += 1 + strcspn(end + 1, ",;");
	return end;
}

int setting_parse(const char *text, struct policy policies[SPACE_COUNT], struct fallow_error *error)
{
	char copy[SETTINGS_NUMA_MAX + 1] = { 0 };
	int result = 0;

	if (setting_request(text) == TOPOLOGY_IGNORED)
		return 0;
	memcpy(copy, text, strnlen(text, SETTINGS_NUMA_MAX - 1));
	for (char *entry = copy, *end; *entry && !result; entry = end + 1) {
		end = setting_end_of_entry(entry);
		*end = '\0';
		if (!parse_is_one_of(entry, ""))
			result = setting_parse_entry(entry, policies, error);
	}
	return result;
}
