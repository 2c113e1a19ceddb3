/* SPDX-License-Identifier: MIT */
/* The release that this library is. */
#include <fallow/version.h>

const char *fallow_version(void)
{
	return FALLOW_VERSION;
}
