/* SPDX-License-Identifier: MIT */
/* The subjects of a comparison: each is an allocator and some environment. */
#ifndef FALLOWCTL_COMPARE_SUBJECT_H
#define FALLOWCTL_COMPARE_SUBJECT_H

#include <stdbool.h>
#include <stddef.h>

#define SUBJECT_GLIBC_LIBRARY "libc.so.6"

struct subject {
	const char *name;
	/* What must serve malloc: a path, or a name for the loader to find. */
	const char *library;
	/* A built-in peer, which is left out if this machine lacks it. */
	bool optional;
	/* Included when --subjects is not given. */
	bool by_default;
	/* The pager mode that it stands for, if it stands for one. */
	const char *pager_mode;
	/* NAME=VALUE strings. A later one wins. */
	char **settings;
	size_t setting_count;
};

/* The subjects' strings are shared between lists, and last as long as the process. */
struct subject_list {
	struct subject *subjects;
	size_t count;
};

void subject_add_built_in(struct subject_list *known);

/* These take the arguments of --peer and --subject, and exit if one is malformed. */
void subject_add_peer(struct subject_list *known, const char *argument);
void subject_add_variant(struct subject_list *known, const char *argument);

/* @names is the argument of --subjects, or NULL for the default ones. */
struct subject_list subject_select(const struct subject_list *known, const char *names,
				   bool python);

/* Gives this process the environment in which a command runs on @subject. */
void subject_apply(const struct subject *subject);

#endif
