/* SPDX-License-Identifier: MIT */
/* A record, outside the heap, of what a graph of managed objects should be. */
#ifndef SELFTESTS_HEAP_SHADOW_H
#define SELFTESTS_HEAP_SHADOW_H

#include "selftests/heap/support/world.h"

#define MODEL_ROOTS 96
#define MODEL_PINS 4
#define MODEL_IMMORTALS 48
#define MODEL_ADDRESS ((fallow_value)0xfffffffffff8)

/* The slots of a class that has weak ones take these roles in turn. */
enum role {
	ROLE_STRONG,
	ROLE_WEAK,
	ROLE_KEY,
	ROLE_VALUE,
	ROLES
};

/* Those of a class that has plain addresses take these forms in turn. */
enum form {
	FORM_TAGGED,
	FORM_UNTAGGED,
	FORM_INTERIOR,
	FORMS
};

/* How a root is held. They take these ways in turn. */
enum hold {
	HOLD_RANGE,
	HOLD_CALLBACK,
	HOLD_HANDLE,
	HOLD_LOCAL,
	HOLD_GLOBAL,
	HOLD_WEAK,
	HOLDS
};

/* Every object in the model. One without elements leaves the length at zero. */
struct thing {
	struct fallow_array array;
	uint64_t id;
	fallow_value slots[];
};

struct kind {
	const char *name;
	size_t fixed_slots;
	size_t element_slots;
	bool has_bytes;
	bool has_roles;
	bool has_forms;
	bool is_traced;
	bool is_aligned;
	const struct kind *twin; /* of the same size */
	struct fallow_class *type;
};

/* A slot's contents: @bits, plus the address of any @target. */
struct edge {
	struct shadow *target;
	fallow_value bits;
};

struct shadow {
	struct shadow *next;
	struct shadow *next_reached;
	const struct kind *kind;
	uint64_t id;
	size_t length;
	size_t count; /* of slots */
	size_t reach; /* no address inside it has ever been further in */
	enum fallow_space space;
	struct thing *thing; /* as of when it was last seen */
	bool is_fixed;	     /* it can never move */
	unsigned int pins;
	uint64_t reached_at;
	bool is_hashed;
	uint64_t hash;
	unsigned char bits;
	struct edge edges[];
};

struct model {
	uint64_t random;
	struct fallow_heap_options options;
	struct shadow *shadows;
	uint64_t ids;
	struct edge roots[MODEL_ROOTS];
	fallow_value slots[MODEL_ROOTS];
	struct fallow_ref refs[MODEL_ROOTS];
	struct shadow *pins[MODEL_PINS];
	uintptr_t conservative[MODEL_PINS / 2]; /* the first pins are these words */
	struct shadow *immortals[MODEL_IMMORTALS];
	size_t immortal_count;
	uint64_t checks;
	size_t most_reached;
	size_t cleared;
	size_t refusals;
	bool collects_seldom; /* in ways that end a concurrent cycle */
};

extern struct model model;

static inline enum role shadow_role(const struct shadow *shadow, size_t index)
{
	return shadow->kind->has_roles ? (enum role)(index % ROLES) : ROLE_STRONG;
}

static inline enum form shadow_form(const struct shadow *shadow, size_t index)
{
	return shadow->kind->has_forms ? (enum form)(index % FORMS) : FORM_TAGGED;
}

static inline fallow_value edge_value(struct edge edge)
{
	return edge.bits + (edge.target ? (fallow_value)edge.target->thing : 0);
}

fallow_value shadow_root_value(size_t index);

/* Checks that @value is what @edge says, and notes where its target is now. */
void shadow_see(struct edge edge, fallow_value value);

/* Compares all that is reachable. If @exact, nothing else may be left, even in a weak slot. */
void shadow_check(bool exact);

/* Opens the world with @options, and then makes one random change to it at each step. */
void mutate_open(struct fallow_heap_options options, uint64_t seed);
void mutate_step(void);

#endif
