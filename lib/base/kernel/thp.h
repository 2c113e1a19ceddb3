/* SPDX-License-Identifier: MIT */
/* The kernel's setting for transparent huge pages of the size that Fallow uses. */
#ifndef FALLOW_BASE_KERNEL_THP_H
#define FALLOW_BASE_KERNEL_THP_H

#include <stdbool.h>

#include "base/compiler.h"

#define THP_DIRECTORY "/sys/kernel/mm/transparent_hugepage"

struct thp_setting {
	char word[16];	  /* "always", "madvise" or "never"; empty if no file says */
	bool is_per_size; /* from hugepages-SIZEkB/enabled, which overrides the top-level file */
};

/* @directory is THP_DIRECTORY, except in tests. */
PRIVATE_API struct thp_setting fallow_thp_read(const char *directory);

#endif
