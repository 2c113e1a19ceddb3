/* SPDX-License-Identifier: MIT */
/* Records at each sample what may be gone by the report: JIT names, and which library is where. */
#include "profile/stack.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include <fallow/code.h>
#include <fallow/profile.h>

#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "profile/mirror.h"
#include "profile/store.h"
#include "profile/unwinder.h"

#define DESCRIBED_MAX 64

struct fallow_stack {
	size_t count;
	size_t limit;
	struct frame frames[UNWINDER_DEPTH + DESCRIBED_MAX];
};

/*
 * The buffers for one sample. The host's stack may be too small for them, and code on the scratch
 * stack must not wait for the store's lock. There are as many as there have been concurrent samples.
 */
struct workspace {
	struct workspace *next;
	_Atomic bool is_taken;
	struct returns returns;
	struct fallow_stack stack;
	struct dl_find_object object;
};

static struct workspace *_Atomic workspaces;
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
	lock_acquire(&profile_store.lock);
	stack->frames[stack->count++] = (struct frame){
		profile_store_intern_name(name ? name : "[unnamed]", file ? file : ""), line
	};
	lock_release(&profile_store.lock);
	return stack->count < stack->limit;
}

/* The loader's name is empty for the program, and may be relative for a library. */
static NOINLINE struct module stack_identify(const char *name, bool may_look_at_files)
{
	static char path[2 * PATH_MAX];
	static struct stat status;
	long length = 0;

	lock_assert_held(&profile_store.lock);
	memset(&status, 0, sizeof(status));
	if (may_look_at_files && !name[0])
		length =
			sys_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, PATH_MAX);
	else if (may_look_at_files && name[0] != '/' &&
		 (length = sys_call(SYS_getcwd, path, PATH_MAX)) > 0)
		path[length - 1] = '/';
	*(char *)mempcpy(path + (length > 0 ? length : 0), name, strnlen(name, PATH_MAX - 1)) =
		'\0';
	if (may_look_at_files)
		sys_call(SYS_newfstatat, AT_FDCWD, path, &status, 0);
	return (struct module){ profile_store_intern_name(path, ""), status.st_ino,
				status.st_mtime };
}

/* If the module is new, this drops the store's lock for a moment. */
static uint32_t stack_find_module(const struct link_map *map)
{
	const uint32_t offset = profile_store_intern(
		ENTRY_MODULE, SPAN_OF(&map->l_addr),
		(struct span){ map->l_name, strnlen(map->l_name, PATH_MAX) + 1 });
	struct module module;
	const uint32_t openings = profile_store.openings;
	bool is_filtered;

	if (!offset || profile_store_entry(&profile_store, offset)->module.path)
		return offset;
	lock_release(&profile_store.lock);
	is_filtered = seccomp_has_arrived();
	lock_acquire(&profile_store.lock);
	if (!profile_store.interval || profile_store.openings != openings)
		return 0;
	module = stack_identify(map->l_name, !is_filtered);
	profile_store_entry(&profile_store, offset)->module = module;
	mirror_update(SPAN_OF(&profile_store_entry(&profile_store, offset)->module));
	return offset;
}

void stack_note_program(void)
{
	if (!_r_debug.r_map)
		return;
	lock_acquire(&profile_store.lock);
	stack_find_module(_r_debug.r_map);
	lock_release(&profile_store.lock);
}

static struct frame stack_name_code(const char *address)
{
	const struct fallow_code *code = fallow_code_find(address);

	if (code && code->name)
		return (struct frame){ profile_store_intern_name(code->name, ""), 0 };
	return (struct frame){ profile_store_intern(ENTRY_CODE, SPAN_OF(&address),
						    (struct span){ (char *)address, 0 }),
			       0 };
}

/* A frame's address is that of the call, which is just before where it returns to. */
static NOINLINE void stack_add_native(struct workspace *workspace)
{
	const struct returns *returns = &workspace->returns;
	struct dl_find_object *object = &workspace->object;
	uint32_t module = 0;

	lock_acquire(&profile_store.lock);
	for (size_t i = 0; i < returns->count; i++) {
		char *call = (char *)returns->addresses[i] - 1;

		if (!module ||
		    !span_contains(span_between(object->dlfo_map_start, object->dlfo_map_end),
				   call))
			module = LIBC(_dl_find_object)(call, object) ?
					 0 :
					 stack_find_module(object->dlfo_link_map);
		workspace->stack.frames[i] =
			module ? (struct frame){ module,
						 (uint32_t)((uintptr_t)call -
							    object->dlfo_link_map->l_addr) } :
				 stack_name_code(call);
	}
	lock_release(&profile_store.lock);
	workspace->stack.count = returns->count;
	workspace->stack.limit = returns->count + DESCRIBED_MAX;
}

static NOINLINE struct workspace *stack_take_workspace(void)
{
	struct span mapping = { .size = sizeof(struct workspace) };
	struct workspace *workspace;

	for (workspace = workspaces; workspace; workspace = workspace->next) {
		if (!relaxed_load(&workspace->is_taken) &&
		    !atomic_exchange(&workspace->is_taken, true))
			return workspace;
	}
	if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
		return NULL;
	workspace = (struct workspace *)(void *)mapping.start;
	workspace->is_taken = true;
	while (!atomic_compare_exchange_weak(&workspaces, &workspace->next, workspace))
		;
	return workspace;
}

/* The frames mean nothing unless the store has stayed open since it had been opened @openings times. */
static NOINLINE uint32_t stack_intern(const struct fallow_stack *stack, const char *class_name,
				      uint32_t openings)
{
	struct site_head head = { 0 };
	uint32_t offset = 0, id;

	lock_acquire(&profile_store.lock);
	head.window = profile_store.window;
	if (class_name)
		head.class = profile_store_intern_name(class_name, "");
	if (openings == profile_store.openings)
		offset = profile_store_intern(ENTRY_SITE, SPAN_OF(&head),
					      (struct span){ (char *)stack->frames,
							     stack->count * sizeof(struct frame) });
	id = offset ? profile_store_entry(&profile_store, offset)->id : 0;
	lock_release(&profile_store.lock);
	return id;
}

uint32_t stack_find_site(struct caller caller, const char *class_name)
{
	void (*describe)(struct fallow_stack * stack) = describer;
	struct workspace *workspace = stack_take_workspace();
	const uint32_t openings = profile_store.openings;
	uint32_t site;

	if (!workspace)
		return 0;
	unwinder_walk(caller, &workspace->returns);
	stack_add_native(workspace);
	if (describe && !loader_is_caller(caller))
		describe(&workspace->stack);
	site = stack_intern(&workspace->stack, class_name, openings);
	workspace->is_taken = false;
	return site;
}
