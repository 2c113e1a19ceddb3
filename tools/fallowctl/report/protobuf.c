/* SPDX-License-Identifier: MIT */
/* Decodes the wire format: varints and fields, and the gzip file around them. */
#include "tools/fallowctl/report/protobuf.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/compiler.h"
#include "dump/pprof-format.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/command.h"

#define UNPACKED_MAX (1024 * MIB)

/* Linking zlib would add to the peak memory of every command that fallowctl becomes. */
#define ZLIB(function) ((typeof(function) *)protobuf_import(#function))

static void *protobuf_import(const char *name)
{
	void *library = dlopen("libz.so.1", RTLD_NOW),
	     *function = library ? dlsym(library, name) : NULL;

	if (!function)
		command_fail(EXIT_FAILURE, "cannot load zlib: %s", dlerror());
	return function;
}

void protobuf_refuse(const struct protobuf *message, const char *why)
{
	command_fail(EXIT_FAILURE, "%s is not a pprof profile from Fallow: %s", message->path, why);
}

struct protobuf protobuf_open(const char *path)
{
	gzFile file = ZLIB(gzopen)(path, "rb");
	struct protobuf message = { .path = path };
	unsigned char *bytes = NULL;
	size_t size = 0;
	int got, error;

	if (!file)
		command_fail(EXIT_FAILURE, "cannot open %s: %m", path);
	do {
		if (size > UNPACKED_MAX)
			protobuf_refuse(&message, "it unpacks to more than 1 GiB");
		bytes = array_resize(bytes, size + MIB, 1);
		got = ZLIB(gzread)(file, bytes + size, MIB);
		size += got > 0 ? (size_t)got : 0;
		if (ZLIB(gzdirect)(file) && got >= 0)
			protobuf_refuse(&message,
					size ? "it is not compressed with gzip" : "it is empty");
	} while (got > 0);
	ZLIB(gzerror)(file, &error);
	if (error == Z_ERRNO)
		command_fail(EXIT_FAILURE, "cannot read %s: %m", path);
	if (error)
		protobuf_refuse(&message,
				error == Z_BUF_ERROR ? "it is cut short" : "it is damaged");
	ZLIB(gzclose)(file);
	message.at = bytes;
	message.end = bytes + size;
	return message;
}

bool protobuf_next_number(struct protobuf *message, uint64_t *number)
{
	*number = 0;
	if (message->at == message->end)
		return false;
	for (unsigned int shift = 0; shift < 64 && message->at < message->end; shift += 7) {
		*number |= (uint64_t)(*message->at & 0x7f) << shift;
		if (*message->at++ < 0x80)
			return true;
	}
	protobuf_refuse(message, "a number has no end");
}

bool protobuf_next_field(struct protobuf *message, struct protobuf_field *field)
{
	uint64_t tag;

	if (!protobuf_next_number(message, &tag))
		return false;
	*field = (struct protobuf_field){ tag >> 3, (tag & 7) == PPROF_BYTES, 0, *message };
	if ((!field->is_bytes && (tag & 7) != PPROF_VARINT) ||
	    !protobuf_next_number(message, &field->value))
		protobuf_refuse(message, "a field is of no known type");
	if (field->is_bytes && field->value > (size_t)(message->end - message->at))
		protobuf_refuse(message, "a field runs past its message");
	if (field->is_bytes) {
		field->bytes.at = message->at;
		message->at += field->value;
	}
	field->bytes.end = message->at;
	return true;
}
