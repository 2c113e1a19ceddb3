// SPDX-License-Identifier: MIT
/* Prints the pager mode that this environment would get, and why. */
#include <stdio.h>
#include <stdlib.h>

#include "uffd/mode.h"

int main(void)
{
	const struct mode_outlook probe = fallow_pager_probe();

	printf("%s: %s\n", fallow_pager_mode_name(probe.mode), probe.reason);
	return EXIT_SUCCESS;
}
