/* SPDX-License-Identifier: MIT */
/*
 * The functions of libselinux and libapparmor that change the calling thread's label. Each ends in a write
 * to /proc, which SELinux refuses to a process with threads and AppArmor applies to the writer alone.
 */
#include <errno.h>

#include "base/loader/exports.h"
#include "service/privilege.h"

#define LABEL_WORDS 6

/* Another library may use one of these names, so every argument register is passed on. */
typedef long label_function(long, long, long, long, long, long);

struct relabelling {
	const char *name;
	long words[LABEL_WORDS];
	label_function *function;
};

/* The library may be unloaded with a plug-in, so each call looks it up, under the loader's lock. */
static int labels_find_function(UNUSED struct dl_phdr_info *unused, UNUSED size_t size, void *data)
{
	struct relabelling *call = data;

	for (const struct link_map *object = exports_object_at(labels_find_function)->l_next;
	     object && !call->function; object = object->l_next)
		call->function = exports_address(object, call->name);
	return 1;
}

static long labels_call(void *data)
{
	const struct relabelling *call = data;
	const long *words = call->words;

	return call->function(words[0], words[1], words[2], words[3], words[4], words[5]);
}

static long labels_change(struct relabelling call)
{
	dl_iterate_phdr(labels_find_function, &call);
	if (call.function)
		return fallow_privilege_change(PRIVILEGE_CREDENTIALS, labels_call, &call);
	errno = ENOSYS;
	return -1;
}

#define WRAP_LABEL(function)                                                            \
	__attribute__((visibility("default"))) label_function function;                 \
	long function(long a, long b, long c, long d, long e, long f)                   \
	{                                                                               \
		return labels_change(                                                   \
			(struct relabelling){ #function, { a, b, c, d, e, f }, NULL }); \
	}

WRAP_LABEL(setcon)
WRAP_LABEL(setcon_raw)
WRAP_LABEL(aa_change_hat)
WRAP_LABEL(aa_change_hatv)
WRAP_LABEL(aa_change_profile)
WRAP_LABEL(aa_stack_profile)
