/* SPDX-License-Identifier: MIT */
/* Gives a test a cgroup with a memory limit. */
#ifndef SELFTESTS_GROUP_H
#define SELFTESTS_GROUP_H

#include <stddef.h>

/* The group inside it that the rest are to mean, with a slash; or "". */
extern const char *group_inner;

/* It skips the test outside a guest. */
void group_create(size_t limit);
void group_remove(void);
void group_join(void);

/* What these return lasts until their next call. */
const char *group_file(const char *name);
const char *group_read(const char *name);

void group_write(const char *name, size_t value);

#endif
