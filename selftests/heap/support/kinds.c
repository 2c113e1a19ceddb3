/* SPDX-License-Identifier: MIT */
/* Registers the model's classes, and allocates their instances together with shadows. */
#include "selftests/heap/support/kinds.h"

#include <stdlib.h>

#define WORD sizeof(fallow_value)

struct kind kinds[KINDS] = {
	[KIND_PAIR] = { .name = "pair", .fixed_slots = 2, .twin = &kinds[KIND_COUPLE] },
	[KIND_WIDE] = { .name = "wide", .fixed_slots = 61 },
	[KIND_LEAF] = { .name = "leaf" },
	[KIND_MIXED] = { .name = "mixed", .fixed_slots = ROLES, .has_roles = true },
	[KIND_VECTOR] = { .name = "vector", .fixed_slots = 1, .element_slots = 1 },
	[KIND_RECORDS] = { .name = "records", .element_slots = 3 },
	[KIND_TABLE] = { .name = "table", .element_slots = ROLES, .has_roles = true },
	[KIND_TRACED] = { .name = "traced",
			  .element_slots = ROLES,
			  .has_roles = true,
			  .is_traced = true },
	[KIND_BYTES] = { .name = "bytes", .has_bytes = true },
	[KIND_COUPLE] = { .name = "couple", .fixed_slots = 2, .twin = &kinds[KIND_PAIR] },
	[KIND_TRIPLE] = { .name = "triple", .fixed_slots = FORMS, .twin = &kinds[KIND_SLICE] },
	[KIND_SLICE] = { .name = "slice",
			 .fixed_slots = FORMS,
			 .has_forms = true,
			 .twin = &kinds[KIND_TRIPLE] },
	[KIND_SLICES] = { .name = "slices", .element_slots = FORMS, .has_forms = true },
	[KIND_ALIGNED] = { .name = "aligned",
			   .fixed_slots = 1,
			   .element_slots = 1,
			   .is_aligned = true },
};

static void kinds_trace(void *object, struct fallow_visitor *visitor)
{
	struct thing *thing = object;

	for (size_t i = 0; i < thing->array.length; i++) {
		fallow_value *slots = &thing->slots[i * ROLES];
		fallow_value now;

		if (i % 2)
			fallow_visit(visitor, slots);
		else if ((now = fallow_visit_value(visitor, *slots)) != *slots)
			*slots = now;
		fallow_visit_weak(visitor, &slots[ROLE_WEAK]);
		fallow_visit_ephemeron(visitor, &slots[ROLE_KEY], &slots[ROLE_VALUE]);
	}
}

static struct fallow_layout kinds_layout(const struct kind *kind, size_t first, size_t count)
{
	const uint64_t bit = UINT64_C(1) << first;

	if (!count || kind->is_traced)
		return (struct fallow_layout){ 0 };
	if (kind->has_forms)
		return (struct fallow_layout){ .strong = bit << FORM_TAGGED };
	if (kind->has_roles)
		return (struct fallow_layout){ bit, bit << ROLE_WEAK, bit << ROLE_KEY, 0 };
	return (struct fallow_layout){ .strong = ((UINT64_C(1) << count) - 1) << first };
}

static struct fallow_pointers kinds_pointers(const struct kind *kind, size_t first, size_t count)
{
	const uint64_t bit = kind->has_forms && count ? UINT64_C(1) << first : 0;

	return (struct fallow_pointers){ bit << FORM_UNTAGGED, bit << FORM_INTERIOR };
}

size_t kinds_size(const struct kind *kind, size_t length)
{
	return sizeof(struct thing) + kind->fixed_slots * WORD +
	       length * (kind->has_bytes ? 1 : kind->element_slots * WORD);
}

void kinds_register(void)
{
	for (struct kind *kind = kinds; kind < kinds + KINDS; kind++) {
		kind->type = world_class((struct fallow_class_options){
			.name = kind->name,
			.fixed_size = kinds_size(kind, 0),
			.fixed = kinds_layout(kind, sizeof(struct thing) / WORD, kind->fixed_slots),
			.element_size = kind->has_bytes ? 1 : kind->element_slots * WORD,
			.element = kinds_layout(kind, 0, kind->element_slots),
			.trace = kind->is_traced ? kinds_trace : NULL,
			.fixed_pointers = kinds_pointers(kind, sizeof(struct thing) / WORD,
							 kind->fixed_slots),
			.element_pointers = kinds_pointers(kind, 0, kind->element_slots),
			.alignment = kind->is_aligned ? 16 : 0,
		});
	}
}

static struct thing *kinds_allocate_thing(const struct fallow_class *type, size_t length,
					  enum fallow_space space, unsigned int flags)
{
	if (space != FALLOW_SPACE_YOUNG || flags)
		return fallow_allocate_in(world.thread, type, length, space, flags);
	if (type->element_size)
		return fallow_allocate_array(world.thread, type, length);
	return fallow_allocate(world.thread, type);
}

struct shadow *kinds_allocate(const struct kind *kind, size_t length, enum fallow_space space,
			      unsigned int flags)
{
	const size_t size = kinds_size(kind, length);
	const size_t count = kind->fixed_slots + length * kind->element_slots;
	const bool huge = align_up(size, WORD) + (kind->is_aligned ? WORD : 0) > REGION * 2 / 3;
	struct thing *thing = kinds_allocate_thing(kind->type, length, space, flags);
	struct shadow *shadow;

	if (!thing)
		return NULL;
	ASSERT_TRUE(pattern_is_zero(&thing->id, size - sizeof(thing->array)));
	shadow = calloc(1, sizeof(*shadow) + count * sizeof(struct edge));
	ASSERT_NE(NULL, shadow);
	*shadow = (struct shadow){
		.next = model.shadows,
		.kind = kind,
		.id = ++model.ids,
		.length = length,
		.count = count,
		.space = huge ? FALLOW_SPACE_HUGE : space,
		.thing = thing,
		.is_fixed = huge || space > FALLOW_SPACE_OLD,
	};
	ASSERT_EQ(shadow->space, fallow_space_of(thing));
	thing->id = shadow->id;
	if (kind->has_bytes)
		pattern_fill(thing->slots, length, shadow->id);
	model.shadows = shadow;
	return shadow;
}
