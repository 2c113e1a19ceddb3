/* SPDX-License-Identifier: MIT */
/* Quantities for people to read. */
#ifndef FALLOWCTL_QUANTITY_H
#define FALLOWCTL_QUANTITY_H

#include <stdint.h>

struct quantity {
	char text[24];
};

/* Three or four digits and a unit, such as "12.5 MiB" and "340 us". */
struct quantity quantity_of_bytes(uint64_t bytes);
struct quantity quantity_of_time(uint64_t nanoseconds);

#endif
