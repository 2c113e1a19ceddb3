/* SPDX-License-Identifier: MIT */
/* Chooses the leader among a process's instances. Every instance comes to the same choice. */
#ifndef FALLOW_BASE_INSTANCE_LEADER_H
#define FALLOW_BASE_INSTANCE_LEADER_H

#include <link.h>

/* This shared library. NULL in a namespace of dlmopen(), whose instances stay apart. */
const struct link_map *leader_own_object(void);

/*
 * The object that this library must leave its work to, or NULL if it leads. The loader may still be
 * relocating, so this uses no other library's code or initialised data.
 */
const struct link_map *leader_find_other(void);

#endif
