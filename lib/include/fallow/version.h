/* SPDX-License-Identifier: MIT */
/* Which Fallow a program was built against, and which it is running on. */
#ifndef FALLOW_VERSION_H
#define FALLOW_VERSION_H

#include <fallow/api.h>

#define FALLOW_VERSION "0.1.0"

/**
 * fallow_version() - Name the release of the library in use.
 *
 * Return: a static string of the same form as %FALLOW_VERSION.
 */
FALLOW_API const char *fallow_version(void);

#endif
