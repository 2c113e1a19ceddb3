/* SPDX-License-Identifier: MIT */
/* Whatever may be gone by the time of the report is noted now: JIT names, and which library is where. */
#include "trace/stack.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include <fallow/code.h>
#include <fallow/profile.h>

#include "base/seccomp.h"
#include "base/sys.h"
#include "trace/archive.h"
#include "trace/unwinder.h"

#define DESCRIBED_MAX 64

struct fallow_stack {
	size_t count;
	size_t limit;
	struct frame frames[UNWINDER_DEPTH + DESCRIBED_MAX];
};

static void (*_Atomic describer)(struct fallow_stack *stack);

void fallow_profile_set_describer(void (*describe)(struct fallow_stack *stack))
{
	describer = describe;
}

bool fallow_stack_add(struct fallow_stack *stack, const char *name, const char *file,
		      unsigned int line)
{
	if (stack->count == stack->limit)
		return false;
	lock_acquire(&archive.lock);
	stack->frames[stack->count++] =
		(struct frame){ archive_intern_name(name ? name : "[unnamed]", file ? file : ""),
				line };
	lock_release(&archive.lock);
	return stack->count < stack->limit;
}

/* The loader has no name for the program, and a relative one if that is what it was given. */
static struct module stack_identify(const char *name)
{
	static char path[2 * PATH_MAX];
	struct stat status = { 0 };
	long length = 0;

	if (!seccomp_has_tightened() && !name[0])
		length =
			sys_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, PATH_MAX);
	else if (!seccomp_has_tightened() && name[0] != '/' &&
		 (length = sys_call(SYS_getcwd, path, PATH_MAX)) > 0)
		path[length - 1] = '/';
	*(char *)mempcpy(path + (length > 0 ? length : 0), name, strnlen(name, PATH_MAX - 1)) =
		'\0';
	if (!seccomp_has_tightened())
		sys_call(SYS_newfstatat, AT_FDCWD, path, &status, 0);
	return (struct module){ archive_intern_name(path, ""), status.st_ino, status.st_mtime };
}

static uint32_t stack_find_module(const struct link_map *map)
{
	const uint32_t offset = archive_intern(
		ENTRY_MODULE, (struct span){ (char *)&map->l_addr, sizeof(uintptr_t) },
		(struct span){ map->l_name, strnlen(map->l_name, PATH_MAX) + 1 });

	if (offset && !archive_entry(&archive, offset)->module.path) {
		const struct module module = stack_identify(map->l_name);

		archive_entry(&archive, offset)->module = module;
	}
	return offset;
}

static struct frame stack_name_code(const char *address)
{
	const struct fallow_code *code = fallow_code_find(address);

	return (struct frame){
		archive_intern_name(code && code->name ? code->name : "[generated code]", ""), 0
	};
}

/* A frame's address is that of the call, which is just before where it returns to. */
static NOINLINE void stack_add_native(struct fallow_stack *stack, struct caller caller)
{
	struct dl_find_object found = { 0 };
	struct returns returns;
	uint32_t module = 0;

	unwinder_walk(caller, &returns);
	lock_acquire(&archive.lock);
	for (size_t i = 0; i < returns.count; i++) {
		char *call = (char *)returns.addresses[i] - 1;

		if (!module ||
		    !span_contains(span_between(found.dlfo_map_start, found.dlfo_map_end), call))
			module = _dl_find_object(call, &found) ?
					 0 :
					 stack_find_module(found.dlfo_link_map);
		stack->frames[i] =
			module ? (struct frame){ module, (uint32_t)((uintptr_t)call -
								    found.dlfo_link_map->l_addr) } :
				 stack_name_code(call);
	}
	lock_release(&archive.lock);
	stack->count = returns.count;
}

uint32_t stack_find_site(struct caller caller, const char *class_name)
{
	void (*describe)(struct fallow_stack * stack) = describer;
	struct frame class = { 0 };
	struct fallow_stack stack;
	uint32_t site;

	stack_add_native(&stack, caller);
	stack.limit = stack.count + DESCRIBED_MAX;
	if (describe && !loader_is_caller(caller))
		describe(&stack);
	lock_acquire(&archive.lock);
	if (class_name)
		class.entry = archive_intern_name(class_name, "");
	site = archive_intern(
		ENTRY_SITE, (struct span){ (char *)&class, sizeof(class) },
		(struct span){ (char *)stack.frames, stack.count * sizeof(struct frame) });
	lock_release(&archive.lock);
	return site;
}
