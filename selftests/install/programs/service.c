// SPDX-License-Identifier: MIT
/* Knows nothing of Fallow, and allocates only through the C library. It holds 32 MiB at its exit. */
#include <locale.h>
#include <stdio.h>

#define HELD_BYTES (32 << 20)

int main(void)
{
	static char *text;
	static size_t size;
	FILE *stream = open_memstream(&text, &size);

	return !setlocale(LC_CTYPE, "C") || !stream || fseek(stream, HELD_BYTES, SEEK_SET) ||
	       fputc('.', stream) == EOF || fclose(stream);
}
