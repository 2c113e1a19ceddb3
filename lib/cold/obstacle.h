/* SPDX-License-Identifier: MIT */
/* What keeps a process from having cold pages, and the remedy. */
#ifndef FALLOW_COLD_OBSTACLE_H
#define FALLOW_COLD_OBSTACLE_H

#include <fallow/error.h>

#include "region/adoption.h"

/* For this process. It enters the loader. After ADOPTION_NO_LIBRARY, @error says which. */
PRIVATE_API enum adoption_obstacle fallow_cold_find_obstacle(struct fallow_error *error);

/* A static phrase. */
PRIVATE_API const char *fallow_cold_describe(enum adoption_obstacle obstacle);

/* Whether there is swap, and the kernel's UFFDIO_MOVE may take the wrong page from it. The second is for a uname() release. */
bool obstacle_swap_is_unsafe(void);
bool obstacle_release_mishandles_swap(const char *release);

#endif
