/* SPDX-License-Identifier: MIT */
/* Whom the envoy may answer. */
#ifndef FALLOW_DUMP_ADMIT_H
#define FALLOW_DUMP_ADMIT_H

#include <stdbool.h>

/* Whether this process needs an envoy, and may have one. */
bool admit_is_open(void);

/* Whether that still holds, and whoever made @connection may be answered. */
bool admit(int connection);

#endif
