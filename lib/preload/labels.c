// SPDX-License-Identifier: MIT
/*
 * The functions of libselinux and libapparmor that change the calling thread's label. Each ends in a write
 * to /proc, which SELinux refuses to a process with threads and AppArmor applies to the writer alone.
 */
#include <errno.h>

#include "base/exports.h"
#include "service/standing.h"

struct relabelling {
	const char *name;
	int (*function)(const void *label, unsigned long token);
	const void *label;
	unsigned long token;
};

/* The library may come and go with a plug-in, so it is sought each time, under the loader's lock. */
static int labels_find_function(struct dl_phdr_info *unused, size_t size, void *data)
{
	struct relabelling *call = data;

	(void)unused, (void)size;
	for (const struct link_map *object = exports_object_at(labels_find_function)->l_next;
	     object && !call->function; object = object->l_next)
		call->function = exports_address(object, call->name);
	return 1;
}

static long labels_call(void *data)
{
	const struct relabelling *call = data;

	return call->function(call->label, call->token);
}

static int labels_change(const char *name, const void *label, unsigned long token)
{
	struct relabelling call = { name, NULL, label, token };

	dl_iterate_phdr(labels_find_function, &call);
	if (call.function)
		return (int)fallow_standing_change(STANDING_PRIVILEGES, labels_call, &call);
	errno = ENOSYS;
	return -1;
}

#define WRAP_LABEL(function)                                                    \
	__attribute__((visibility("default"))) int function(const char *label); \
	int function(const char *label)                                         \
	{                                                                       \
		return labels_change(#function, label, 0);                      \
	}

#define WRAP_HAT(function, type)                                                            \
	__attribute__((visibility("default"))) int function(type hat, unsigned long token); \
	int function(type hat, unsigned long token)                                         \
	{                                                                                   \
		return labels_change(#function, hat, token);                                \
	}

WRAP_LABEL(setcon)
WRAP_LABEL(setcon_raw)
WRAP_LABEL(aa_change_profile)
WRAP_LABEL(aa_stack_profile)
WRAP_HAT(aa_change_hat, const char *)
WRAP_HAT(aa_change_hatv, const char **)
