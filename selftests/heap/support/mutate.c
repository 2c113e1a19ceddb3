/* SPDX-License-Identifier: MIT */
/*
 * Random changes, made to the heap and to its shadow alike. Objects are found by walking from the
 * roots, so an edge that is picked is good only until the next safepoint.
 */
#include <string.h>

#include "selftests/heap/support/kinds.h"

#define PICK_DEPTH 6
#define INITIALISED_MAX 8
#define BROOD_MAX 3000

static const struct thing constant;

static size_t below(size_t bound)
{
	return pattern_random(&model.random) % bound;
}

/* The bits that are neither tag nor address must be preserved. */
static struct edge edge_to(struct shadow *shadow)
{
	const fallow_value spare = ~MODEL_ADDRESS & ~model.options.tag_mask;

	return (struct edge){ shadow, model.options.tag | (pattern_random(&model.random) & spare) };
}

/* Where the tagging allows, it looks like a reference in all but one bit. */
static struct edge edge_immediate(void)
{
	const fallow_value mask = model.options.tag_mask;

	if (model.options.refers_outside && !below(3))
		return (struct edge){ NULL, model.options.tag | (fallow_value)&constant };
	if (!mask || !model.shadows || !below(3))
		return (struct edge){ 0 };
	return (struct edge){ NULL, edge_value(edge_to(model.shadows)) ^ (mask & -mask) };
}

static size_t offset_into(struct shadow *shadow)
{
	const size_t offset = below(kinds_size(shadow->kind, shadow->length));

	shadow->reach = size_max(shadow->reach, offset);
	return offset;
}

static struct edge edge_in_form(struct edge edge, enum form form)
{
	if (form == FORM_TAGGED)
		return edge;
	if (!edge.target)
		return (struct edge){ NULL, below(2) ? (fallow_value)&constant : 0 };
	return (struct edge){ edge.target, form == FORM_INTERIOR ? offset_into(edge.target) : 0 };
}

/* Whether a weak slot was right to be cleared is for shadow_check() to say. */
static struct edge edge_load(struct edge edge, fallow_value value, bool weak)
{
	if (weak && value == model.options.cleared)
		return (struct edge){ NULL, value };
	shadow_see(edge, value);
	return edge;
}

static struct edge slot_load(const struct shadow *shadow, size_t index)
{
	const fallow_value *slot = &shadow->thing->slots[index];
	const bool weak = shadow_role(shadow, index) != ROLE_STRONG;

	return edge_load(shadow->edges[index], weak ? fallow_load_weak(world.thread, slot) : *slot,
			 weak);
}

static struct edge root_load(size_t index)
{
	return edge_load(model.roots[index], shadow_root_value(index), index % HOLDS == HOLD_WEAK);
}

static void root_store(size_t index, struct edge edge)
{
	model.roots[index] = edge;
	if (index % HOLDS < HOLD_HANDLE)
		model.slots[index] = edge_value(edge);
	else
		fallow_ref_set(world.thread, model.refs[index], edge_value(edge));
}

static struct shadow *pick(void)
{
	struct shadow *shadow = root_load(below(MODEL_ROOTS)).target;

	for (size_t depth = below(PICK_DEPTH); shadow && shadow->count && depth; depth--) {
		struct shadow *next = slot_load(shadow, below(shadow->count)).target;

		shadow = next ? next : shadow;
	}
	return shadow;
}

static struct edge pick_value(void)
{
	struct shadow *shadow = below(4) ? pick() : NULL;

	return shadow ? edge_to(shadow) : edge_immediate();
}

static struct shadow *pick_holder(void)
{
	struct shadow *shadow = pick();

	return shadow && shadow->count && shadow->space != FALLOW_SPACE_READ_ONLY ? shadow : NULL;
}

static void slot_store_one(struct shadow *shadow, size_t index, struct edge edge)
{
	struct thing *thing = shadow->thing;
	fallow_value *slot = &thing->slots[index];
	const fallow_value value = edge_value(edge), old = *slot;
	fallow_value expected = ~old;

	shadow->edges[index] = edge;
	switch (below(6)) {
	case 0:
		ASSERT_EQ(old, fallow_exchange(world.thread, thing, slot, value));
		break;
	case 1:
		ASSERT_FALSE(fallow_compare_exchange(world.thread, thing, slot, &expected, value));
		ASSERT_EQ(old, expected);
		ASSERT_TRUE(fallow_compare_exchange(world.thread, thing, slot, &expected, value));
		break;
	case 2:
		fallow_barrier(world.thread, thing, slot, value);
		*slot = value;
		break;
	default:
		fallow_store(world.thread, thing, slot, value);
	}
}

/* An ephemeron is written whole, since it may have been cleared unseen. */
static void slot_store(struct shadow *shadow, size_t index, struct edge edge)
{
	if (shadow_role(shadow, index) >= ROLE_KEY)
		slot_store_one(shadow, index ^ 1, pick_value());
	slot_store_one(shadow, index, edge_in_form(edge, shadow_form(shadow, index)));
}

static void place(struct edge edge)
{
	struct shadow *holder = below(24) ? pick_holder() : NULL;

	if (holder)
		slot_store(holder, below(holder->count), edge);
	else if (edge.target && (edge.target->count || !below(8)))
		root_store(below(MODEL_ROOTS), edge);
}

static size_t pick_length(const struct kind *kind)
{
	const size_t element = kind->type->element_size;
	const size_t most = !below(400) ? 2 * REGION : !below(12) ? 4 * KIB : 128;

	return element ? below(most / element + 1) : 0;
}

static enum fallow_space pick_space(void)
{
	if (below(4))
		return FALLOW_SPACE_YOUNG;
	return below(2) ? FALLOW_SPACE_OLD : FALLOW_SPACE_NON_MOVABLE;
}

/* Its first slots are written without a barrier. When there is no room, roots are dropped. */
static struct shadow *create(const struct kind *kind, size_t length, enum fallow_space space)
{
	const unsigned int flags = below(16) ? 0 : FALLOW_ALLOCATE_TRY;
	struct shadow *shadow = kinds_allocate(kind, length, space, flags);

	if (!shadow) {
		ASSERT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
		model.refusals++;
		for (size_t i = 0; !flags && i < MODEL_ROOTS; i++)
			root_store(below(MODEL_ROOTS), (struct edge){ 0 });
		return NULL;
	}
	for (size_t i = 0; i < size_min(shadow->count, INITIALISED_MAX); i++) {
		if (space != FALLOW_SPACE_READ_ONLY)
			shadow->edges[i] = below(3) ? edge_immediate() : pick_value();
		else if (model.immortal_count)
			shadow->edges[i] = edge_to(model.immortals[below(model.immortal_count)]);
		shadow->edges[i] = edge_in_form(shadow->edges[i], shadow_form(shadow, i));
		shadow->thing->slots[i] = edge_value(shadow->edges[i]);
	}
	return shadow;
}

static struct shadow *create_any(void)
{
	const struct kind *kind = &kinds[below(KINDS)];
	const size_t length = pick_length(kind);

	return create(kind, length, pick_space());
}

static void mutate_allocate(void)
{
	struct shadow *shadow = create_any();

	if (shadow)
		place(edge_to(shadow));
}

static void mutate_immortal(void)
{
	const struct kind *kind = &kinds[below(KINDS)];
	struct shadow *shadow;

	if (model.immortal_count == MODEL_IMMORTALS)
		return;
	shadow = create(kind, kind->type->element_size ? below(16) : 0, FALLOW_SPACE_READ_ONLY);
	if (!shadow)
		return;
	model.immortals[model.immortal_count++] = shadow;
	place(edge_to(shadow));
}

/* Gives an array a run of new objects, so that many survive together. */
static void mutate_brood(void)
{
	const size_t root = below(MODEL_ROOTS), length = below(BROOD_MAX);
	struct shadow *parent = create(&kinds[KIND_VECTOR], length, pick_space());

	if (!parent)
		return;
	root_store(root, edge_to(parent));
	for (size_t i = 0; i < length; i++) {
		struct shadow *child = create_any();

		if (!child || !root_load(root).target)
			return;
		slot_store(parent, i, edge_to(child));
	}
}

static void mutate_store(void)
{
	place(pick_value());
}

static bool has_slots_alike(const struct shadow *shadow)
{
	return shadow && !shadow->kind->has_roles && !shadow->kind->has_forms;
}

static void mutate_fill(void)
{
	struct shadow *holder = pick_holder();
	const struct edge edge = pick_value();
	size_t first, count;

	if (!has_slots_alike(holder))
		return;
	first = below(holder->count);
	count = below(size_min(holder->count - first, 100) + 1);
	fallow_fill(world.thread, holder->thing, &holder->thing->slots[first], edge_value(edge),
		    count);
	for (size_t i = 0; i < count; i++)
		holder->edges[first + i] = edge;
}

static void mutate_copy(void)
{
	struct shadow *to = pick_holder(), *from = below(2) ? pick_holder() : to;
	size_t at, first, count;

	if (!has_slots_alike(to) || !has_slots_alike(from))
		return;
	at = below(to->count);
	first = below(from->count);
	count = below(size_min(to->count - at, from->count - first) + 1);
	fallow_copy(world.thread, to->thing, &to->thing->slots[at], &from->thing->slots[first],
		    count);
	memmove(&to->edges[at], &from->edges[first], count * sizeof(struct edge));
}

static void mutate_identity(void)
{
	struct shadow *shadow = pick();

	if (!shadow)
		return;
	if (!shadow->is_hashed)
		shadow->hash = fallow_object_hash(shadow->thing);
	shadow->is_hashed = true;
	ASSERT_EQ(shadow->hash, fallow_object_hash(shadow->thing));
	shadow->bits = *fallow_object_bits(shadow->thing) = (unsigned char)below(256);
}

static void mutate_shrink(void)
{
	struct shadow *shadow = pick();
	size_t length;

	if (!shadow || !shadow->length || shadow->space == FALLOW_SPACE_READ_ONLY)
		return;
	length = shadow->length - below(shadow->length) / (1 + below(4)) - 1;
	if (kinds_size(shadow->kind, length) <= shadow->reach ||
	    fallow_shrink(world.thread, shadow->thing, length))
		return;
	shadow->length = length;
	shadow->count = shadow->kind->fixed_slots + length * shadow->kind->element_slots;
	if (shadow->kind->has_bytes)
		pattern_fill(shadow->thing->slots, length, shadow->id);
}

/* Another layout may end a concurrent cycle, and is given slots that both allow. */
static void mutate_class(void)
{
	struct shadow *shadow = pick_holder();
	const struct kind *twin = shadow ? shadow->kind->twin : NULL;

	if (!twin)
		return;
	if (twin->has_forms != shadow->kind->has_forms) {
		if (model.collects_seldom && below(16))
			return;
		slot_store_one(shadow, FORM_UNTAGGED, (struct edge){ 0 });
		slot_store_one(shadow, FORM_INTERIOR, (struct edge){ 0 });
	}
	ASSERT_EQ(0, fallow_object_set_class(world.thread, shadow->thing, twin->type));
	shadow->kind = twin;
}

static void mutate_pin(void)
{
	const size_t index = below(MODEL_PINS);
	const bool is_conservative = index < ARRAY_SIZE(model.conservative);
	struct shadow **pin = &model.pins[index];

	if (*pin && !is_conservative)
		fallow_unpin(world.thread, (*pin)->thing);
	if (*pin)
		(*pin)->pins--;
	*pin = below(2) ? pick() : NULL;
	if (is_conservative)
		model.conservative[index] = *pin ? (uintptr_t)(*pin)->thing + offset_into(*pin) : 0;
	else if (*pin && fallow_pin(world.thread, (*pin)->thing))
		*pin = NULL;
	if (*pin)
		(*pin)->pins++;
}

static void mutate_replace_global(void)
{
	const size_t index = below(MODEL_ROOTS / HOLDS) * HOLDS + HOLD_GLOBAL;
	const struct fallow_ref ref =
		fallow_ref_add(world.thread, FALLOW_REF_GLOBAL, shadow_root_value(index));

	if (!ref.word)
		return;
	fallow_ref_delete(world.thread, model.refs[index]);
	model.refs[index] = ref;
}

static void mutate_request(void)
{
	fallow_request_collection(world.heap, FALLOW_COLLECT_YOUNG);
	if (below(2))
		fallow_safepoint(world.thread);
}

/* Without memory for its tables, a collection may keep what is only weakly reachable. */
static void mutate_collect(void)
{
	const unsigned int failures = fallow_injected(INJECT_MALLOC);
	const enum fallow_collection kind =
		model.collects_seldom && below(4) ?
			FALLOW_COLLECT_YOUNG :
			(enum fallow_collection)below(FALLOW_COLLECT_FULL + 1);

	world_collect(kind);
	shadow_check(kind != FALLOW_COLLECT_YOUNG && failures == fallow_injected(INJECT_MALLOC));
}

static void mutate_check(void)
{
	shadow_check(false);
}

static const struct {
	size_t weight;
	void (*run)(void);
} mutations[] = {
	{ 5000, mutate_allocate }, { 2500, mutate_store },   { 300, mutate_fill },
	{ 600, mutate_copy },	   { 800, mutate_identity }, { 100, mutate_replace_global },
	{ 60, mutate_pin },	   { 20, mutate_immortal },  { 8, mutate_brood },
	{ 12, mutate_request },	   { 8, mutate_collect },    { 2, mutate_check },
	{ 300, mutate_shrink },	   { 300, mutate_class },
};

void mutate_step(void)
{
	size_t total = 0, chosen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(mutations); i++)
		total += mutations[i].weight;
	for (size_t left = below(total); left >= mutations[chosen].weight; chosen++)
		left -= mutations[chosen].weight;
	mutations[chosen].run();
}

static void mutate_visit_roots(struct fallow_visitor *visitor, void *data)
{
	(void)data;
	for (size_t i = HOLD_CALLBACK; i < MODEL_ROOTS; i += HOLDS)
		fallow_visit(visitor, &model.slots[i]);
}

void mutate_open(struct fallow_heap_options options, uint64_t seed)
{
	options.visit_roots = mutate_visit_roots;
	model = (struct model){ .random = seed, .options = options };
	world_open(options);
	kinds_register();
	ASSERT_EQ(0, fallow_add_conservative_roots(world.thread, model.conservative,
						   sizeof(model.conservative)));
	for (size_t i = 0; i < MODEL_ROOTS; i++) {
		if (i % HOLDS == HOLD_RANGE)
			ASSERT_EQ(0, fallow_add_roots(world.thread, &model.slots[i], 1));
		if (i % HOLDS < HOLD_HANDLE)
			continue;
		model.refs[i] = fallow_ref_add(world.thread,
					       (enum fallow_ref_kind)(i % HOLDS - HOLD_HANDLE), 0);
		ASSERT_NE(0, model.refs[i].word);
	}
}
