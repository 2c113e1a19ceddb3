// SPDX-License-Identifier: MIT
/* A heap of a few MiB, such as a preforked worker's, is all freed and then left idle. */
#include "tools/bench/support/measure.h"
#include "tools/bench/support/object.h"

#define OBJECT_BYTES (8 * KIB)
#define OBJECTS (6 * MIB / OBJECT_BYTES)

int main(int argc, char **argv)
{
	static struct object *objects[OBJECTS];
	struct object_maker maker = { .random = 1 };
	unsigned int idle_seconds;

	workload_expect_arguments(argc, 1, "IDLE-SECONDS");
	idle_seconds = (unsigned int)workload_number(argv[1], 0, UINT32_MAX);

	for (size_t i = 0; i < OBJECTS; i++)
		objects[i] = object_new_sized(&maker, OBJECT_BYTES);
	object_delete_all(&maker, objects, OBJECTS);
	object_check_balance(maker.balance);

	workload_sleep(idle_seconds);
	measure_report("idle_anon_mib", measure_anonymous_mib());
	return 0;
}
