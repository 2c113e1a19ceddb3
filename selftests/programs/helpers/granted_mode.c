// SPDX-License-Identifier: MIT
/* Prints the pager mode that the kernel would let this user have for FALLOW_PAGER. */
#include <stdio.h>
#include <stdlib.h>

#include "selftests/harness/modes.h"

int main(void)
{
	puts(modes_name(modes_granted(modes_named(getenv("FALLOW_PAGER")))));
	return EXIT_SUCCESS;
}
