/* SPDX-License-Identifier: MIT */
/* The leader is an instance that is running already, or else the first that replaces malloc. */
#include "base/instance/leader.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/instance/instance.h"
#include "base/loader/exports.h"
#include "base/message.h"

const struct link_map *leader_own_object(void)
{
	extern const ElfW(Dyn) own_dynamic[] __asm__("_DYNAMIC")
		__attribute__((visibility("hidden")));

	exports_for_each_object(object) {
		if (object->l_ld == own_dynamic)
			return object;
	}
	return NULL;
}

static bool leader_segment_has_note(const char *at, const ElfW(Phdr) * segment)
{
	const size_t alignment = segment->p_align == 8 ? 8 : 4;

	for (const char *end = at + segment->p_memsz; at < end;) {
		const ElfW(Nhdr) *note = (const void *)at;

		if (note->n_type == INSTANCE_NOTE_TYPE &&
		    note->n_namesz == sizeof(INSTANCE_NOTE_NAME) &&
		    !__builtin_memcmp(note + 1, INSTANCE_NOTE_NAME, sizeof(INSTANCE_NOTE_NAME)))
			return true;
		at += align_up(align_up(sizeof(*note) + note->n_namesz, alignment) + note->n_descsz,
			       alignment);
	}
	return false;
}

/* The name might otherwise lead into the program, which has yet to be relocated. */
static uintptr_t leader_read_auxiliary(unsigned long type)
{
	exports_for_each_object(object) {
		typeof(getauxval) *read = exports_address(object, "getauxval");

		if (read && object->l_prev && exports_find(object, "__libc_start_main") &&
		    exports_find(object, "malloc"))
			return read(type);
	}
	return 0;
}

static struct port_segments leader_find_segments(const struct link_map *program)
{
	const ElfW(Phdr) *first = (const void *)leader_read_auxiliary(AT_PHDR);
	const size_t count = first ? leader_read_auxiliary(AT_PHNUM) : 0;

	for (size_t i = 0; i < count; i++) {
		if (first[i].p_type == PT_DYNAMIC &&
		    program->l_addr + first[i].p_vaddr == (uintptr_t)program->l_ld)
			return (struct port_segments){ first, count };
	}
	return port_header_segments(program);
}

static bool leader_program_has_note(const struct link_map *program)
{
	struct port_segments segments = leader_find_segments(program);

	for (const ElfW(Phdr) *segment = segments.first; segments.count--; segment++) {
		if (segment->p_type == PT_NOTE &&
		    leader_segment_has_note((char *)program->l_addr + segment->p_vaddr, segment))
			return true;
	}
	return false;
}

static bool leader_replaces_malloc(const struct link_map *object)
{
	if (!object->l_prev)
		return exports_find(object, "malloc") && leader_program_has_note(object);
	return exports_find(object, INSTANCE_START) && exports_find(object, "malloc");
}

static bool leader_is_running(const struct link_map *object)
{
	const bool *is_running = exports_address(object, INSTANCE_IS_RUNNING);

	return is_running && *is_running;
}

/* Two copies of libfallow.so stay apart: each may have come with a plug-in, and no block need cross. */
static const struct link_map *leader_choose(const struct link_map *own)
{
	const bool has_malloc = leader_replaces_malloc(own);
	const struct link_map *first = NULL;

	exports_for_each_object(object) {
		const bool replaces_malloc = leader_replaces_malloc(object);

		if ((has_malloc || replaces_malloc) && leader_is_running(object))
			return object;
		if (replaces_malloc && !first)
			first = object;
	}
	/* A program that exports nothing has no use for a preload, but cannot serve libfallow.so's callers. */
	return first && (has_malloc || exports_find(first, INSTANCE_START)) ? first : own;
}

const struct link_map *leader_find_other(void)
{
	static const struct link_map *own, *leader;

	if (!own && (own = leader_own_object()))
		leader = leader_choose(own);
	return leader == own ? NULL : leader;
}

/* Without a way to stand down, it would run a second pool beside the one that serves malloc. */
static void leader_refuse_old_library(void)
{
	exports_for_each_object(object) {
		if (exports_find(object, "fallow_thread_cache"))
			message_abort(
				"%s is from an older release than %s: use the two from one release",
				object->l_name, leader_own_object()->l_name);
	}
}

/* The loader lets only one library start first, and that may not be the leader. */
__attribute__((constructor)) static void leader_start(int count, char **arguments,
						      char **environment)
{
	const struct link_map *other = leader_find_other();
	instance_constructor *start =
		other ? exports_address(other, INSTANCE_START) : (void *)fallow_instance_start;

	if (!other && exports_find(leader_own_object(), "malloc"))
		leader_refuse_old_library();
	if (start)
		start(count, arguments, environment);
}
