/* SPDX-License-Identifier: MIT */
/* Whether a core and memory are free to run ahead of the program with. For the worker's use. */
#ifndef FALLOW_UFFD_LOAD_H
#define FALLOW_UFFD_LOAD_H

#include <stdbool.h>
#include <stddef.h>

void load_init(void);
void load_note_program_on(int cpu);

/* Looks afresh. After a no, pager_has_time() is false for a while. */
bool load_core_is_free(void);

/* Whether @size more bytes leave the cgroup well short of its limit. */
bool load_has_room(size_t size);

/* True once after load_has_room() has said no. */
bool load_take_need_for_room(void);

void load_reset_in_child(void);

#endif
