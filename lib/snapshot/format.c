/* SPDX-License-Identifier: MIT */
/* Fingerprints classes. */
#include "snapshot/format.h"

#include <string.h>

#include "store/codec.h"

uint64_t format_fingerprint(const struct class *class)
{
	const uint64_t facts[] = {
		codec_checksum(class->name, strlen(class->name)),
		class->public.fixed_size,
		class->fixed.strong,
		class->fixed.weak,
		class->fixed.ephemerons,
		class->fixed.natives,
		class->public.element_size,
		class->element.strong,
		class->element.weak,
		class->element.ephemerons,
		class->element.natives,
		class->trace != NULL,
	};

	return codec_checksum(facts, sizeof(facts));
}
