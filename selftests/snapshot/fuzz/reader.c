/* SPDX-License-Identifier: MIT */
/* The reader, under libFuzzer. */
#include "selftests/snapshot/support/forge.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	forge_try(bytes, size);
	return 0;
}
