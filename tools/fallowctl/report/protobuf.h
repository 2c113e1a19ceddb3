/* SPDX-License-Identifier: MIT */
/* Reads a gzipped protocol buffer. Any error in it ends the command. */
#ifndef FALLOWCTL_REPORT_PROTOBUF_H
#define FALLOWCTL_REPORT_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is left of a message. */
struct protobuf {
	const char *path;
	const unsigned char *at;
	const unsigned char *end;
};

struct protobuf_field {
	uint64_t number;
	bool is_bytes;
	uint64_t value;
	struct protobuf
		bytes; /* for a number, its own encoding, which reads as a packed list of one */
};

/* Its bytes are never freed. */
struct protobuf protobuf_open(const char *path);

/* Each returns false at the end. */
bool protobuf_next_field(struct protobuf *message, struct protobuf_field *field);
bool protobuf_next_number(struct protobuf *message, uint64_t *number);

_Noreturn void protobuf_refuse(const struct protobuf *message, const char *why);

#endif
