/* SPDX-License-Identifier: MIT */
/* Reads a gzipped protocol buffer. Any fault in it ends the command. */
#ifndef FALLOWCTL_WIRE_H
#define FALLOWCTL_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is left of a message. */
struct wire {
	const char *path;
	const unsigned char *at;
	const unsigned char *end;
};

struct wire_field {
	uint64_t number;
	bool is_bytes;
	uint64_t value;
	struct wire bytes; /* for a number, its own encoding: so it reads as a packed list of one */
};

/* Its bytes are never freed. */
struct wire wire_open(const char *path);

/* Each returns false at the end. */
bool wire_next_field(struct wire *wire, struct wire_field *field);
bool wire_next_number(struct wire *wire, uint64_t *number);

_Noreturn void wire_refuse(const struct wire *wire, const char *why);

#endif
