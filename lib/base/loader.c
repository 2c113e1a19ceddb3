/* SPDX-License-Identifier: MIT */
/* Recognises calls that the dynamic loader makes, without taking any of its locks. */
#include "base/loader.h"

#include <dlfcn.h>
#include <link.h>

bool loader_is_caller(struct caller caller)
{
	struct dl_find_object found;

	/* A static program has no loader, and an address of 0 for it. */
	return _r_debug.r_ldbase && _dl_find_object(caller.address, &found) == 0 &&
	       found.dlfo_link_map->l_addr == _r_debug.r_ldbase;
}
