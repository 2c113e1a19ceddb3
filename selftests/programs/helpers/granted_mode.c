// SPDX-License-Identifier: MIT
/* Prints the pager mode that this environment would get, and why. */
#include <stdio.h>
#include <stdlib.h>

#include <fallow/pager.h>

int main(void)
{
	struct fallow_pager_outlook probe = { .size = sizeof(probe) };

	if (fallow_pager_probe(&probe)) {
		fputs("granted_mode: the library refused the probe\n", stderr);
		return EXIT_FAILURE;
	}
	printf("%s: %s\n", fallow_pager_mode_name(probe.mode), probe.reason);
	return EXIT_SUCCESS;
}
