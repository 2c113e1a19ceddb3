/* SPDX-License-Identifier: MIT */
/* How many spaces this release has. The public enum leaves that open, so that it can grow. */
#ifndef FALLOW_BASE_SPACE_H
#define FALLOW_BASE_SPACE_H

#include <fallow/space.h>

#define SPACE_COUNT (FALLOW_SPACE_MALLOC + 1)

#define space_for_each(space) for (enum fallow_space space = 0; (space) < SPACE_COUNT; (space)++)

#endif
