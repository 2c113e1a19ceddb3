/* SPDX-License-Identifier: MIT */
/* Opens libnuma. Linking it would run its constructor, which allocates, in every host. */
#include "numa/libnuma.h"

#include "base/loader/library.h"

struct libnuma libnuma;

bool libnuma_open(void)
{
	const struct library_import imports[] = {
		LIBRARY_IMPORT(libnuma, get_mempolicy),
		LIBRARY_IMPORT(libnuma, mbind),
		LIBRARY_IMPORT(libnuma, numa_distance),
		LIBRARY_IMPORT(libnuma, numa_node_to_cpus),
	};

	return !library_open("libnuma.so.1", imports, ARRAY_SIZE(imports), NULL);
}
