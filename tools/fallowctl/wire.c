/* SPDX-License-Identifier: MIT */
/* Varints and fields, and the file around them. */
#include "wire.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#include "command.h"
#include "dump/pprof-format.h"
#include "util.h"

#define UNPACKED_MAX (1024 * MIB)

/* Linking zlib would add to the peak memory of every command that fallowctl becomes. */
#define ZLIB(function) ((typeof(function) *)wire_import(#function))

static void *wire_import(const char *name)
{
	void *library = dlopen("libz.so.1", RTLD_NOW),
	     *function = library ? dlsym(library, name) : NULL;

	if (!function)
		command_fail(EXIT_FAILURE, "cannot load zlib: %s", dlerror());
	return function;
}

void wire_refuse(const struct wire *wire, const char *why)
{
	command_fail(EXIT_FAILURE, "%s is not a pprof profile from Fallow: %s", wire->path, why);
}

struct wire wire_open(const char *path)
{
	gzFile file = ZLIB(gzopen)(path, "rb");
	struct wire wire = { .path = path };
	unsigned char *bytes = NULL;
	size_t size = 0;
	int got, error;

	if (!file)
		command_fail(EXIT_FAILURE, "cannot open %s: %m", path);
	do {
		if (size > UNPACKED_MAX)
			wire_refuse(&wire, "it unpacks to more than 1 GiB");
		bytes = xreallocarray(bytes, size + MIB, 1);
		got = ZLIB(gzread)(file, bytes + size, MIB);
		size += got > 0 ? (size_t)got : 0;
		if (ZLIB(gzdirect)(file) && got >= 0)
			wire_refuse(&wire, size ? "it is not compressed with gzip" : "it is empty");
	} while (got > 0);
	ZLIB(gzerror)(file, &error);
	if (error == Z_ERRNO)
		command_fail(EXIT_FAILURE, "cannot read %s: %m", path);
	if (error)
		wire_refuse(&wire, error == Z_BUF_ERROR ? "it is cut short" : "it is damaged");
	ZLIB(gzclose)(file);
	wire.at = bytes;
	wire.end = bytes + size;
	return wire;
}

bool wire_next_number(struct wire *wire, uint64_t *number)
{
	*number = 0;
	if (wire->at == wire->end)
		return false;
	for (unsigned int shift = 0; shift < 64 && wire->at < wire->end; shift += 7) {
		*number |= (uint64_t)(*wire->at & 0x7f) << shift;
		if (*wire->at++ < 0x80)
			return true;
	}
	wire_refuse(wire, "a number has no end");
}

bool wire_next_field(struct wire *wire, struct wire_field *field)
{
	uint64_t tag;

	if (!wire_next_number(wire, &tag))
		return false;
	*field = (struct wire_field){ tag >> 3, (tag & 7) == PPROF_BYTES, 0, *wire };
	if ((!field->is_bytes && (tag & 7) != PPROF_VARINT) ||
	    !wire_next_number(wire, &field->value))
		wire_refuse(wire, "a field is of no known type");
	if (field->is_bytes && field->value > (size_t)(wire->end - wire->at))
		wire_refuse(wire, "a field runs past its message");
	if (field->is_bytes) {
		field->bytes.at = wire->at;
		wire->at += field->value;
	}
	field->bytes.end = wire->at;
	return true;
}
