// SPDX-License-Identifier: MIT
/* These print libgc's own tables. A program may import them, for as long as it does not call them. */
#include "libgc/libgc.h"

static _Noreturn void missing_refuse(const char *name)
{
	libgc_abort("%s prints tables that libfallow-gc.so does not have", name);
}

void GC_dump_regions(void)
{
	missing_refuse(__func__);
}

void GC_dump_finalization(void)
{
	missing_refuse(__func__);
}

void GC_print_free_list(UNUSED int kind, UNUSED size_t granules)
{
	missing_refuse(__func__);
}
