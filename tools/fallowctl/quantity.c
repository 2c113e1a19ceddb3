// SPDX-License-Identifier: MIT
/* Spells sizes and times. */
#include "quantity.h"

#include <stdio.h>

static struct quantity quantity_of(uint64_t count, double step, const char *const *units)
{
	struct quantity quantity;
	double value = (double)count;
	size_t unit = 0;

	for (; value >= step && units[unit + 1]; unit++)
		value /= step;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s",
		 unit ? (value < 99.95) + (value < 9.995) : 0, value, units[unit]);
	return quantity;
}

struct quantity quantity_of_bytes(uint64_t bytes)
{
	return quantity_of(bytes, 1024,
			   (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct quantity quantity_of_time(uint64_t nanoseconds)
{
	return quantity_of(nanoseconds, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}
