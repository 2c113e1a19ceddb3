/* SPDX-License-Identifier: MIT */
/* Turns any bytes into a valid JSON string. */
#include "base/text/json.h"

#include <stdint.h>

size_t json_sequence_length(const unsigned char *bytes)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length;
	uint32_t code;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
	code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

void json_write_string(FILE *file, const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (!text) {
		(void)fputs("null", file);
		return;
	}
	(void)fputc('"', file);
	while (*bytes) {
		size_t length = json_sequence_length(bytes);

		if (!length)
			(void)fputs("\\ufffd", file);
		else if (*bytes == '"' || *bytes == '\\')
			(void)fprintf(file, "\\%c", *bytes);
		else if (*bytes < ' ')
			(void)fprintf(file, "\\u%04x", *bytes);
		else
			(void)fwrite(bytes, 1, length, file);
		bytes += length ? length : 1;
	}
	(void)fputc('"', file);
}
