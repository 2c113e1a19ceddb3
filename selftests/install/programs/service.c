// SPDX-License-Identifier: MIT
/* Knows nothing of Fallow, and allocates only through the C library. It holds 32 MiB at its exit. */
#include <stdio.h>

#define HELD_BYTES (32 << 20)

int main(void)
{
	static char *text;
	static size_t size;
	FILE *stream = open_memstream(&text, &size);

	return !stream || fseek(stream, HELD_BYTES, SEEK_SET) || fputc('.', stream) == EOF ||
	       fclose(stream);
}
