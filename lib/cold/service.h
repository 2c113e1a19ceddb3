/* SPDX-License-Identifier: MIT */
/* The cold service's lifetime, as a preload sees it. */
#ifndef FALLOW_COLD_SERVICE_H
#define FALLOW_COLD_SERVICE_H

#include "base/compiler.h"

/* For malloc's preload, as it starts. Returns once the service is there, since the host may give up root at once. */
PRIVATE_API void fallow_cold_start(void);

#endif
