/* SPDX-License-Identifier: MIT */
/* Compares the heap with its shadow. */
#include "selftests/heap/support/shadow.h"

#include <stdlib.h>

struct model model;

/* What this check has reached, in order. */
static struct shadow *reached, **reached_end;

fallow_value shadow_root_value(size_t index)
{
	if (index % HOLDS < HOLD_HANDLE)
		return model.slots[index];
	return fallow_decode(world.thread, model.refs[index]);
}

static bool shadow_is_reached(const struct shadow *shadow)
{
	return !shadow || shadow->reached_at == model.checks;
}

void shadow_see(struct edge edge, fallow_value value)
{
	struct thing *thing = (struct thing *)(value - edge.bits);
	struct shadow *shadow = edge.target;

	if (!shadow) {
		if (value != edge.bits)
			FAIL("a slot holds %#lx in place of %#lx", value, edge.bits);
		return;
	}
	if (!thing || ((fallow_value)thing & ~MODEL_ADDRESS) || thing->id != shadow->id)
		FAIL("a slot holds %#lx in place of %s %lu, last seen at %p", value,
		     shadow->kind->name, shadow->id, (void *)shadow->thing);
	if (shadow->is_fixed || shadow->pins)
		ASSERT_EQ(shadow->thing, thing);
	shadow->thing = thing;
}

static void shadow_check_object(const struct shadow *shadow)
{
	struct thing *thing = shadow->thing;

	ASSERT_EQ(shadow->id, thing->id);
	ASSERT_EQ(shadow->kind->type, fallow_class_of(thing));
	ASSERT_EQ(shadow->length, thing->array.length);
	ASSERT_EQ(shadow->bits, *fallow_object_bits(thing));
	if (shadow->kind->is_aligned)
		ASSERT_EQ(0, (uintptr_t)thing % 16);
	if (shadow->is_hashed)
		ASSERT_EQ(shadow->hash, fallow_object_hash(thing));
	if (shadow->space != FALLOW_SPACE_YOUNG)
		ASSERT_EQ(shadow->space, fallow_space_of(thing));
	if (shadow->kind->has_bytes)
		ASSERT_TRUE(pattern_holds(thing->slots, shadow->length, shadow->id));
}

static void shadow_reach(struct edge edge, fallow_value value)
{
	struct shadow *shadow = edge.target;

	if (shadow && shadow_is_reached(shadow) && value != edge_value(edge))
		FAIL("%s %lu is at both %p and %#lx", shadow->kind->name, shadow->id,
		     (void *)shadow->thing, value);
	shadow_see(edge, value);
	if (shadow_is_reached(shadow))
		return;
	shadow_check_object(shadow);
	shadow->reached_at = model.checks;
	shadow->next_reached = NULL;
	*reached_end = shadow;
	reached_end = &shadow->next_reached;
}

static void shadow_reach_in_place(struct shadow *shadow)
{
	if (shadow)
		shadow_reach((struct edge){ shadow, 0 }, (fallow_value)shadow->thing);
}

/* Passes over all that is reached until no ephemeron adds to it. */
static void shadow_close(void)
{
	for (struct shadow **end = NULL; end != reached_end;) {
		end = reached_end;
		for (struct shadow *shadow = reached; shadow; shadow = shadow->next_reached) {
			for (size_t i = 0; i < shadow->count; i++) {
				const enum role role = shadow_role(shadow, i);

				if (role == ROLE_STRONG ||
				    (role == ROLE_VALUE &&
				     shadow_is_reached(shadow->edges[i - 1].target)))
					shadow_reach(shadow->edges[i], shadow->thing->slots[i]);
			}
		}
	}
}

/* Returns whether the slot has been cleared since the last check. */
static bool shadow_check_weak(struct edge *edge, fallow_value value, bool exact)
{
	if (shadow_is_reached(edge->target)) {
		shadow_reach(*edge, value);
		return false;
	}
	if (!exact && value != model.options.cleared) {
		shadow_see(*edge, value);
		return false;
	}
	ASSERT_EQ(model.options.cleared, value);
	*edge = (struct edge){ NULL, value };
	model.cleared++;
	return true;
}

static void shadow_check_roles(struct shadow *shadow, bool exact)
{
	for (size_t i = 0; shadow->kind->has_roles && i < shadow->count; i += ROLES) {
		const fallow_value *slots = &shadow->thing->slots[i];
		struct edge *edges = &shadow->edges[i];

		shadow_check_weak(&edges[ROLE_WEAK], slots[ROLE_WEAK], exact);
		if (shadow_check_weak(&edges[ROLE_KEY], slots[ROLE_KEY], exact))
			edges[ROLE_VALUE] = edges[ROLE_KEY];
		shadow_see(edges[ROLE_VALUE], slots[ROLE_VALUE]);
	}
}

static bool shadow_count(void *object, void *count)
{
	(void)object;
	++*(size_t *)count;
	return true;
}

static void shadow_free_unreached(void)
{
	for (struct shadow **link = &model.shadows, *shadow; (shadow = *link);) {
		if (shadow_is_reached(shadow)) {
			link = &shadow->next;
			continue;
		}
		*link = shadow->next;
		free(shadow);
	}
}

void shadow_check(bool exact)
{
	size_t count = 0, found = 0;

	model.checks++;
	reached = NULL;
	reached_end = &reached;
	for (size_t i = 0; i < model.immortal_count; i++)
		shadow_reach_in_place(model.immortals[i]);
	for (size_t i = 0; i < MODEL_PINS; i++)
		shadow_reach_in_place(model.pins[i]);
	for (size_t i = 0; i < MODEL_ROOTS; i++) {
		if (i % HOLDS != HOLD_WEAK)
			shadow_reach(model.roots[i], shadow_root_value(i));
	}
	shadow_close();

	for (size_t i = HOLD_WEAK; i < MODEL_ROOTS; i += HOLDS)
		shadow_check_weak(&model.roots[i], shadow_root_value(i), exact);
	for (struct shadow *shadow = reached; shadow; shadow = shadow->next_reached, count++)
		shadow_check_roles(shadow, exact);
	model.most_reached = size_max(model.most_reached, count);
	fallow_iterate(world.thread, shadow_count, &found);
	ASSERT_LE(count, found);
	if (!exact)
		return;
	ASSERT_EQ(count, found);
	shadow_free_unreached();
}
