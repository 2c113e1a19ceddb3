/* SPDX-License-Identifier: MIT */
/*
 * Points the symbol table of a library that does not lead at the leader. A preload's symbols hide those of
 * libfallow.so from most callers, but not from dlsym() with a handle, nor from a plug-in that is opened
 * with RTLD_DEEPBIND. Such a plug-in is bound before any constructor runs, and just after this does.
 */
#include "base/instance/leader.h"
#include "base/loader/exports.h"
#include "base/message.h"

#define PREFIX "fallow_"

/* For port_count_threads(). To import this would tie a shared library to one build of glibc. */
__asm__(".weak __nptl_nthreads\n.hidden __nptl_nthreads\n"
	".pushsection .text\n.reloc ., BFD_RELOC_NONE, __nptl_nthreads\n.long 0\n.popsection");

static void follower_refuse_call(void)
{
	const char *leader = leader_find_other()->l_name;

	message_abort(
		"%s lacks a function of %s that has been called: use the two from one release",
		*leader ? leader : "the program", leader_own_object()->l_name);
}

static bool follower_is_fallows_function(const ElfW(Sym) * symbol, const char *name)
{
	const char *prefix = PREFIX;

	for (; *prefix && *name == *prefix; name++)
		prefix++;
	return !*prefix && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* The loader looks further for a name that is withdrawn, and so finds the leader's if there is one. */
static void follower_edit(const struct link_map *own, ElfW(Sym) * symbol, const char *name)
{
	const struct link_map *leader = leader_find_other();

	if (follower_is_fallows_function(symbol, name) && exports_find(leader, "fallow_version"))
		exports_redirect(own, symbol,
				 exports_address(leader, name) ?: (void *)follower_refuse_call);
	else
		exports_withdraw(symbol);
}

static int error;

static void follower_check(void)
{
	if (error)
		message_abort("%s cannot hand its work to another copy of Fallow: mprotect: %s",
			      leader_own_object()->l_name, message_error(error));
}

/* The loader calls the resolver of an indirect function as the last step of relocating a library. */
static typeof(follower_check) *follower_stand_down(void)
{
	static bool has_tried;

	if (!has_tried && leader_find_other()) {
		has_tried = true;
		error = exports_edit_all(leader_own_object(), follower_edit);
	}
	return follower_check;
}

/* clang would export a static one. */
void follower_checked(void) __attribute__((ifunc("follower_stand_down"), visibility("hidden")));

/* A program that has its own copy of _r_debug hides the list of objects until it has been relocated. */
__attribute__((constructor(101))) static void follower_init(void)
{
	follower_stand_down();
	follower_checked();
}
