/* SPDX-License-Identifier: MIT */
/*
 * An object goes on the stack untouched, and is marked when it comes off. By then it has been
 * prefetched, and its size says how many bits it needs. A young collection marks in GC_ALLOCATED,
 * since all that it reaches is promoted.
 *
 * A young collection updates slots as it scans them, so in a team only one tracer may scan each object, and
 * only one may move it. The first is decided by its mark, and the second by a lock in its header.
 *
 * A concurrent cycle's tracer writes to no object, and reads each slot once. It follows a reference only into the
 * condemned cohort, where all that is younger than the cycle is marked already.
 */
#include "heap/collectors/trace.h"

#include <stdlib.h>

#include "base/kernel/clock.h"
#include "heap/collectors/discover.h"
#include "heap/collectors/interior.h"
#include "heap/collectors/promote.h"
#include "heap/events.h"
#include "heap/objects/move.h"
#include "heap/objects/padding.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/walk.h"

#define PIECES_MAX 0xffff
#define PIECE_MIN 256

#define PREFETCH_DEPTH 8
#define SPINS_FOR_OBJECT 1000

/* An object this near the last is scanned at once, which keeps to the order in which a structure was built. */
#define NEAR (2 * KIB)

/* What the loop keeps in registers. */
struct trace_loop {
	struct gc_loop gc;
	struct gc_leaf *const *leaves;
	struct tagging tagging;
	uintptr_t barrier_flag;
	uintptr_t condemned;
	size_t marked;

	/*
	 * The last header of a plain, fixed class, and what follows from it. The processor guesses
	 * that the next is the same, and so reads an object's slots without waiting for its class.
	 */
	uintptr_t header;
	size_t size;
	uint64_t slots;
};

static ALWAYS_INLINE enum gc_bitmap trace_bitmap(unsigned int flags)
{
	return flags & TRACE_YOUNG ? GC_ALLOCATED : GC_MARKED;
}

static ALWAYS_INLINE struct trace_loop trace_enter(struct tracer *tracer, uintptr_t *queue)
{
	return (struct trace_loop){ .gc = gc_loop_enter(&tracer->gc, queue),
				    .leaves = gc_leaves,
				    .tagging = tracer->visitor.tagging,
				    .barrier_flag = tracer->visitor.heap->kind.barrier_flag,
				    .condemned = tracer->visitor.heap->spaces.condemned };
}

static ALWAYS_INLINE struct gc_leaf *trace_leaf(const struct trace_loop *loop,
						const struct fallow_object *object)
{
	return loop->leaves[(uintptr_t)object >> GC_LEAF_SHIFT];
}

static ALWAYS_INLINE bool trace_moves_in_team(unsigned int flags)
{
	return (flags & TRACE_YOUNG) && (flags & GC_LOOP_PARALLEL);
}

static ALWAYS_INLINE bool trace_shares_marks(unsigned int flags)
{
	return flags & (GC_LOOP_PARALLEL | TRACE_CONCURRENT);
}

/* Marks an @object whose first bit is in @marks, and was clear. Returns false if it is not this tracer's to scan. */
static ALWAYS_INLINE bool trace_mark(uint64_t *marks, struct span object, unsigned int flags)
{
	if (unlikely(!((uintptr_t)object.start % GC_BLOCK_SIZE)) &&
	    gc_block_of(object.start)->is_huge)
		return !atomic_exchange(&gc_block_of(object.start)->is_reached, true);
	if (trace_moves_in_team(flags))
		return gc_bitmap_claim_object(GC_ALLOCATED, marks, object);
	gc_bitmap_set_object(trace_bitmap(flags), marks, object, trace_shares_marks(flags));
	return true;
}

/* Has the next store to an old object take the slow path. Another tracer may have the object locked. */
static ALWAYS_INLINE void trace_set_barrier(struct fallow_object *object, uintptr_t header,
					    unsigned int flags)
{
	if (flags & TRACE_CONCURRENT)
		return;
	if (trace_moves_in_team(flags))
		__atomic_fetch_or(&object->header, HEADER_BARRIER, __ATOMIC_RELAXED);
	else
		object_set_flags(object, header | HEADER_BARRIER);
}

static COLD void trace_overflow(struct tracer *tracer, struct fallow_object *object)
{
	const enum gc_bitmap bitmap = trace_bitmap(tracer->flags);
	const struct span whole = { (char *)object, object_size(object, object_header(object)) };

	if (!gc_bitmap_test(bitmap, object) &&
	    trace_mark(gc_bitmap_of(bitmap, object), whole, tracer->flags | GC_LOOP_PARALLEL))
		gc_tracer_overflow(&tracer->gc, object);
}

/* Until its last pause, a concurrent cycle has a work list that can grow, and no walk to recover an overflow. */
static COLD void trace_overflow_concurrently(struct tracer *tracer, struct fallow_object *object)
{
	if (!tracer->visitor.is_beside_program &&
	    tracer->visitor.heap->collectors.cycle.phase == GC_PHASE_WEAK)
		trace_overflow(tracer, object);
	else
		tracer_report(tracer, FINDING_GREY, (uintptr_t)object);
}

static ALWAYS_INLINE void trace_push(struct trace_loop *loop, struct fallow_object *object,
				     unsigned int flags)
{
	if (gc_loop_has_room(&loop->gc))
		*loop->gc.top++ = (uintptr_t)object;
	else if (flags & TRACE_CONCURRENT)
		trace_overflow_concurrently(trace_of(loop->gc.tracer), object);
	else
		trace_overflow(trace_of(loop->gc.tracer), object);
}

/* Returns @object itself if it is to stay. */
static ALWAYS_INLINE struct fallow_object *trace_copy(struct trace_loop *loop, struct gc_leaf *leaf,
						      struct fallow_object *object,
						      uintptr_t header, unsigned int flags)
{
	struct tracer *tracer = trace_of(loop->gc.tracer);
	struct gc_block *block = &leaf->blocks[gc_block_index(object)];
	const size_t size = object_size(object, header), needed = move_size(header, size);
	const uint32_t before = relaxed_load(&block->copied), copied = before + (uint32_t)size;
	char *room = tracer->room.start;

	if (likely(before && needed <= tracer->room.size && !(header & HEADER_PADDED) &&
		   (copied < PROMOTE_DENSE || before >= PROMOTE_DENSE)))
		tracer->room = (struct span){ room + needed, tracer->room.size - needed };
	else if (!(room = promote_find_room(tracer, block, header, needed)))
		return object;
	if (flags & GC_LOOP_PARALLEL)
		relaxed_add(&block->copied, (uint32_t)size);
	else
		relaxed_store(&block->copied, copied);
	move_object(object, header_class(header)->has_slots ? header | loop->barrier_flag : header,
		    size, room);
	events_tell(tracer->visitor.heap, moved, object, room, needed);
	return (struct fallow_object *)room;
}

/* Returns @object's header once no other tracer has it locked. That tracer may have lost its CPU. */
static COLD uintptr_t trace_await_object(const struct fallow_object *object)
{
	for (unsigned int spins = 0;; spins++) {
		const uintptr_t header = __atomic_load_n(&object->header, __ATOMIC_SEQ_CST);

		if (!(header & HEADER_LOCKED))
			return header;
		if (spins < SPINS_FOR_OBJECT)
			lock_pause();
		else
			clock_sleep(MICROSECOND);
	}
}

/*
 * Moves an @object of a block that is being evacuated, unless that has been done or the block's role has changed.
 * Returns where it is from now on, and says whether the caller is to push that.
 *
 * A tracer that leaves an object in place has read the new role and then the header. One that moves it has locked
 * the header and then read the role. All four are sequentially consistent, so they cannot both happen.
 */
static ALWAYS_INLINE struct fallow_object *trace_copy_in_team(struct trace_loop *loop,
							      struct gc_leaf *leaf,
							      struct fallow_object *object,
							      bool *pushes)
{
	const enum gc_role *role = &leaf->roles[gc_block_index(object)];
	struct fallow_object *now = object;
	uintptr_t header;

	do {
		const bool may_move = __atomic_load_n(role, __ATOMIC_SEQ_CST) == GC_ROLE_EVACUATE;

		header = __atomic_load_n(&object->header, __ATOMIC_SEQ_CST);
		if (unlikely(header & HEADER_LOCKED))
			header = trace_await_object(object);
		*pushes = !(header & HEADER_FORWARDED);
		if (!*pushes || !may_move)
			return *pushes ? object : header_forwarding(header);
	} while (!__atomic_compare_exchange_n(&object->header, &header, header | HEADER_LOCKED,
					      false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
	if (likely(__atomic_load_n(role, __ATOMIC_SEQ_CST) == GC_ROLE_EVACUATE))
		now = trace_copy(loop, leaf, object, header, GC_LOOP_PARALLEL);
	if (unlikely(now == object))
		__atomic_fetch_and(&object->header, ~(uintptr_t)HEADER_LOCKED, __ATOMIC_SEQ_CST);
	return now;
}

static ALWAYS_INLINE void trace_edge_concurrently(struct trace_loop *loop,
						  struct fallow_object *object, unsigned int flags)
{
	/* The program may have mapped this leaf since the slice began, and it may not be seen yet. */
	struct gc_leaf *leaf = __atomic_load_n(&loop->leaves[(uintptr_t)object >> GC_LEAF_SHIFT],
					       __ATOMIC_RELAXED);

	if (unlikely(!leaf) ||
	    relaxed_load(&leaf->cohorts[gc_block_index(object)]) != loop->condemned)
		return;
	if (flags & TRACE_AWAITING)
		discover_key(trace_of(loop->gc.tracer), object);
	__builtin_prefetch(&leaf->bitmaps[GC_MARKED][gc_bitmap_index(object)], 1);
	trace_push(loop, object, flags);
}

/* Reaches @object, and returns where it is from now on. */
static ALWAYS_INLINE struct fallow_object *
trace_edge(struct trace_loop *loop, struct fallow_object *object, unsigned int flags)
{
	struct tracer *tracer = trace_of(loop->gc.tracer);
	struct gc_leaf *leaf;
	enum gc_role role;

	if (flags & TRACE_CONCURRENT) {
		trace_edge_concurrently(loop, object, flags);
		return object;
	}
	/* The only blocks without a role are then the read-only ones, which are marked all over. */
	if (!(flags & (TRACE_YOUNG | TRACE_AWAITING | TRACE_LOCAL))) {
		trace_push(loop, object, flags);
		return object;
	}
	if ((flags & TRACE_SHADING) && cohort_is_white(loop->condemned, object)) {
		tracer_report(tracer, FINDING_GREY, (uintptr_t)object);
		return object;
	}
	leaf = trace_leaf(loop, object);
	role = __atomic_load_n(&leaf->roles[gc_block_index(object)], __ATOMIC_RELAXED);
	if (role == GC_ROLE_NONE) {
		if ((flags & TRACE_LOCAL) && leaf->is_shared[gc_block_index(object)])
			discover_holder(tracer, object);
		return object;
	}
	if (flags & TRACE_AWAITING)
		discover_key(tracer, object);
	if (trace_moves_in_team(flags) && role != GC_ROLE_PROMOTE) {
		bool pushes;

		object = trace_copy_in_team(loop, leaf, object, &pushes);
		if (!pushes)
			return object;
	} else if ((flags & TRACE_YOUNG) && role != GC_ROLE_PROMOTE) {
		const uintptr_t header = object->header;

		if (header & HEADER_FORWARDED)
			return header_forwarding(header);
		if (role == GC_ROLE_EVACUATE)
			object = trace_copy(loop, leaf, object, header, 0);
	}
	trace_push(loop, object, flags);
	return object;
}

static ALWAYS_INLINE void trace_slot(struct trace_loop *loop, fallow_value *slot,
				     unsigned int flags)
{
	const fallow_value value = flags & TRACE_CONCURRENT ? word_peek(slot) : *slot;
	struct fallow_object *object = value_object(&loop->tagging, value);
	struct fallow_object *now;

	if (!object)
		return;
	if (flags & TRACE_REFERRERS)
		discover_referrer(trace_of(loop->gc.tracer), slot, object);
	now = trace_edge(loop, object, flags);
	if ((flags & TRACE_YOUNG) && now != object)
		*slot = value_moved(value, object, now);
}

static ALWAYS_INLINE void trace_slots(struct trace_loop *loop, fallow_value *words, uint64_t bits,
				      unsigned int flags)
{
	for (; bits; bits &= bits - 1)
		trace_slot(loop, words + __builtin_ctzl(bits), flags);
}

/* A long array is scanned a piece at a time, and the rest left for later or for another marker. */
static ALWAYS_INLINE void trace_elements(struct trace_loop *loop, struct fallow_object *object,
					 const struct class *class, size_t piece,
					 unsigned int flags)
{
	const size_t length = object_length(object);
	const size_t piece_length = PIECE_MIN + length / PIECES_MAX;
	size_t index = piece * piece_length, end = length;

	if (index + piece_length < length && gc_loop_has_room(&loop->gc)) {
		end = index + piece_length;
		*loop->gc.top++ =
			(uintptr_t)object | ENTRY_MARKED | (piece + 1) << ENTRY_PIECE_SHIFT;
	}
	if (class->element.weak | class->element.ephemerons | layout_pointers(&class->element)) {
		loop->gc.tracer->top = loop->gc.top;
		for (; index < end; index++)
			visit_layout(&trace_of(loop->gc.tracer)->visitor,
				     object_element(object, class, index), &class->element);
		loop->gc.top = loop->gc.tracer->top;
	} else if (class->public.element_size == WORD) {
		for (fallow_value *slots = object_element(object, class, 0); index < end; index++)
			trace_slot(loop, &slots[index], flags);
	} else {
		for (; index < end; index++)
			trace_slots(loop, object_element(object, class, index),
				    class->element.strong, flags);
	}
}

static ALWAYS_INLINE void trace_scan_generally(struct trace_loop *loop,
					       struct fallow_object *object,
					       const struct class *class, size_t piece,
					       unsigned int flags)
{
	struct tracer *tracer = trace_of(loop->gc.tracer);

	if (flags & (TRACE_SHADING | TRACE_CONCURRENT))
		tracer->holder.object = object;
	if ((flags & TRACE_CONCURRENT) && !piece && class->traces_in_pauses &&
	    tracer->visitor.is_beside_program) {
		tracer_report(tracer, FINDING_DEFERRED, (uintptr_t)object | ENTRY_MARKED);
		return;
	}
	if (!piece && class->is_all_strong) {
		if (class->public.object &&
		    ((flags & (TRACE_LOCAL | TRACE_SHADING)) ||
		     !gc_bitmap_test(trace_bitmap(flags), class->public.object)))
			trace_edge(loop, class->public.object, flags);
		trace_slots(loop, (fallow_value *)object, class->fixed.strong, flags);
	} else if (!piece) {
		loop->gc.tracer->top = loop->gc.top;
		visit_fixed_part(&tracer->visitor, object);
		loop->gc.top = loop->gc.tracer->top;
	}
	if (layout_slots(&class->element))
		trace_elements(loop, object, class, piece, flags);
}

static ALWAYS_INLINE bool trace_mark_counting(struct trace_loop *loop, uint64_t *marks,
					      struct span object, unsigned int flags)
{
	if (!trace_mark(marks, object, flags))
		return false;
	if (flags & TRACE_CONCURRENT)
		loop->marked += object.size;
	return true;
}

/* Two markers of an old collection may both find an object unmarked. Scanning it twice does no harm there. */
static ALWAYS_INLINE void trace_scan(struct trace_loop *loop, uintptr_t entry, unsigned int flags)
{
	const enum gc_bitmap bitmap = trace_bitmap(flags);
	struct fallow_object *object = (struct fallow_object *)(entry & ADDRESS_MASK);
	uint64_t *marks = &trace_leaf(loop, object)->bitmaps[bitmap][gc_bitmap_index(object)];
	uintptr_t header;

	if (likely(!(entry & ENTRY_MARKED)) && gc_bitmap_test_in(marks, object))
		return;
	if (flags & (TRACE_LOCAL | TRACE_REFERRERS))
		trace_of(loop->gc.tracer)->holder.object = object;
	header = flags & TRACE_CONCURRENT ? word_peek(&object->header) : object_header(object);
	ASSERT(!(header & HEADER_FORWARDED) && header_class(header)->magic == CLASS_MAGIC);
	if (unlikely(header != loop->header || (entry & ENTRY_MARKED))) {
		const struct class *class = header_class(header);
		const size_t size = object_size(object, header);

		if (!class->is_plain || class->public.element_size ||
		    size > OBJECT_MOVABLE_MAX - PADDING_MAX || (entry & ENTRY_MARKED)) {
			if (!(entry & ENTRY_MARKED) &&
			    !trace_mark_counting(loop, marks, (struct span){ (char *)object, size },
						 flags))
				return;
			if ((~header & loop->barrier_flag) && class->has_slots)
				trace_set_barrier(object, header, flags);
			if (class->has_slots || !class->is_plain)
				trace_scan_generally(loop, object, class,
						     entry >> ENTRY_PIECE_SHIFT, flags);
			return;
		}
		loop->header = header;
		loop->size = size;
		loop->slots = class->fixed.strong;
	}
	if (!trace_moves_in_team(flags))
		gc_bitmap_set_object(bitmap, marks, (struct span){ (char *)object, loop->size },
				     trace_shares_marks(flags));
	else if (!gc_bitmap_claim_object(bitmap, marks,
					 (struct span){ (char *)object, loop->size }))
		return;
	if (flags & TRACE_CONCURRENT)
		loop->marked += loop->size;
	if ((~header & loop->barrier_flag) && loop->slots)
		trace_set_barrier(object, header, flags);
	trace_slots(loop, (fallow_value *)object, loop->slots, flags);
}

static ALWAYS_INLINE void trace_drain_as(struct tracer *tracer, unsigned int flags)
{
	const struct gc_loop_shape shape = { flags, PREFETCH_DEPTH, NEAR };
	uintptr_t queue[PREFETCH_DEPTH];
	struct trace_loop loop = trace_enter(tracer, queue);

	loop.tagging.refers_outside = flags & TRACE_OUTSIDE;
	ASSERT(!tracer->holder.slot);
	ASSERT(!(flags & GC_LOOP_PARALLEL) || !(flags & TRACE_AWAITING));
	for (enum gc_turn turn; (turn = gc_loop_turn(&loop.gc, shape)) != GC_TURN_DONE;) {
		if (turn == GC_TURN_SCAN)
			trace_scan(&loop, loop.gc.entry, flags);
	}
	tracer->gc.top = loop.gc.top;
	tracer->holder.object = NULL;
	tracer->found.marked += loop.marked;
}

/* Each common set of flags gets a loop of its own, with registers to itself. */
#define TRACE_DRAIN_FOR(name, flags)                     \
	static NOINLINE void name(struct tracer *tracer) \
	{                                                \
		trace_drain_as(tracer, flags);           \
	}

TRACE_DRAIN_FOR(trace_drain_old, 0)
TRACE_DRAIN_FOR(trace_drain_young, TRACE_YOUNG)
TRACE_DRAIN_FOR(trace_drain_parallel, GC_LOOP_PARALLEL)
TRACE_DRAIN_FOR(trace_drain_parallel_young, GC_LOOP_PARALLEL | TRACE_YOUNG)
TRACE_DRAIN_FOR(trace_drain_young_local, TRACE_YOUNG | TRACE_LOCAL)
TRACE_DRAIN_FOR(trace_drain_parallel_local, GC_LOOP_PARALLEL | TRACE_LOCAL)
TRACE_DRAIN_FOR(trace_drain_shading, TRACE_YOUNG | TRACE_SHADING)
TRACE_DRAIN_FOR(trace_drain_parallel_shading, GC_LOOP_PARALLEL | TRACE_YOUNG | TRACE_SHADING)
TRACE_DRAIN_FOR(trace_drain_concurrent, GC_LOOP_SLICED | TRACE_CONCURRENT)
TRACE_DRAIN_FOR(trace_drain_old_outside, TRACE_OUTSIDE)
TRACE_DRAIN_FOR(trace_drain_young_outside, TRACE_YOUNG | TRACE_OUTSIDE)
TRACE_DRAIN_FOR(trace_drain_any, tracer->flags | gc_loop_flags(&tracer->gc))

static void trace_drain(struct gc_tracer *gc)
{
	static void (*const drains[TRACE_FLAGS_END])(struct tracer * tracer) = {
		[0] = trace_drain_old,
		[TRACE_YOUNG] = trace_drain_young,
		[GC_LOOP_PARALLEL] = trace_drain_parallel,
		[GC_LOOP_PARALLEL | TRACE_YOUNG] = trace_drain_parallel_young,
		[TRACE_YOUNG | TRACE_LOCAL] = trace_drain_young_local,
		[GC_LOOP_PARALLEL | TRACE_LOCAL] = trace_drain_parallel_local,
		[TRACE_YOUNG | TRACE_SHADING] = trace_drain_shading,
		[GC_LOOP_PARALLEL | TRACE_YOUNG | TRACE_SHADING] = trace_drain_parallel_shading,
		[GC_LOOP_SLICED | TRACE_CONCURRENT] = trace_drain_concurrent,
		[TRACE_OUTSIDE] = trace_drain_old_outside,
		[TRACE_YOUNG | TRACE_OUTSIDE] = trace_drain_young_outside,
	};
	const unsigned int flags = trace_of(gc)->flags | gc_loop_flags(gc);

	(drains[flags] ? drains[flags] : trace_drain_any)(trace_of(gc));
}

void trace_keep_stack_short(struct fallow_visitor *visitor)
{
	struct gc_tracer *gc = &tracer_of(visitor)->gc;

	if (gc_tracer_depth(gc) >= GC_STACK_ENTRIES / 64)
		trace_drain(gc);
}

void trace_rescan(struct tracer *tracer, struct fallow_object *object)
{
	trace_keep_stack_short(&tracer->visitor);
	*tracer->gc.top++ = (uintptr_t)object | ENTRY_MARKED;
}

/* The whole block is walked, since nothing says where an object begins on a page. */
static void trace_rescan_block(struct gc_tracer *gc, struct gc_block *block, UNUSED uint64_t pages)
{
	struct tracer *tracer = trace_of(gc);
	/* Its marks also cover room that has stayed empty. */
	const bool is_concurrent = tracer->flags & TRACE_CONCURRENT;

	ASSERT(!gc->team);
	walk_for_each(object, walk_bitmap(block, is_concurrent ? GC_ALLOCATED :
								 trace_bitmap(tracer->flags))) {
		if (!is_concurrent ||
		    !cohort_is_white(tracer->visitor.heap->spaces.condemned, object))
			trace_rescan(tracer, object);
	}
}

static struct fallow_object *trace_visit(struct fallow_visitor *visitor,
					 struct fallow_object *object, const fallow_value *slot)
{
	struct tracer *tracer = tracer_of(visitor);
	struct trace_loop loop = trace_enter(tracer, NULL);

	ASSERT(visitor->is_beside_program ||
	       (visitor->heap->collectors.cycle.phase >= GC_PHASE_ROOTS &&
		visitor->heap->collectors.cycle.phase <= GC_PHASE_WEAK));
	if (tracer->flags & TRACE_REFERRERS)
		discover_referrer(tracer, slot, object);
	/* The roots are visited again and again, and must leave no work once they are all marked. */
	if ((tracer->flags & TRACE_CONCURRENT) && !cohort_is_white(loop.condemned, object))
		return object;
	/* A shared heap's roots lead to local objects too, so the role is always looked at. */
	object =
		trace_edge(&loop, object,
			   tracer->flags | TRACE_LOCAL | (tracer->gc.team ? GC_LOOP_PARALLEL : 0U));
	tracer->gc.top = loop.gc.top;
	return object;
}

static struct gc_tracer *trace_add_helper(struct gc_tracer *first)
{
	struct tracer *helper = trace_create(trace_of(first)->visitor.heap);

	if (!helper)
		return NULL;
	helper->flags = trace_of(first)->flags;
	helper->may_promote_dense = trace_of(first)->may_promote_dense;
	helper->dense_blocks = trace_of(first)->dense_blocks;
	return &helper->gc;
}

static void trace_drop_helper(struct gc_tracer *first, struct gc_tracer *helper)
{
	promote_give_back(trace_of(helper));
	discover_merge(trace_of(first), trace_of(helper));
	findings_take(&trace_of(first)->found, &trace_of(helper)->found);
	trace_destroy(trace_of(helper));
}

void trace_open(struct tracer *tracer, struct fallow_heap *heap)
{
	static const struct gc_scanner scanner = { trace_drain, trace_rescan_block,
						   trace_add_helper, trace_drop_helper };

	memset(tracer, 0, offsetof(struct tracer, gc));
	tracer->visitor = (struct fallow_visitor){
		heap,		heap->tagging, trace_visit, discover_weak_slot, discover_ephemeron,
		interior_visit, false
	};
	gc_tracer_init(&tracer->gc, &scanner, &heap->blocks);
}

void trace_close(struct tracer *tracer)
{
	vector_free(&tracer->weak_slots);
	vector_free(&tracer->ephemerons);
	findings_free(&tracer->found);
}

struct tracer *trace_create(struct fallow_heap *heap)
{
	struct tracer *tracer = malloc(sizeof(*tracer));

	if (tracer)
		trace_open(tracer, heap);
	return tracer;
}

void trace_destroy(struct tracer *tracer)
{
	trace_close(tracer);
	free(tracer);
}

struct tracer *trace_begin(struct fallow_heap *heap, enum fallow_collection kind)
{
	struct tracer *tracer = heap->collectors.tracer;

	ASSERT(!tracer->weak_slots.count && !tracer->ephemerons.count && !tracer->room.size);
	tracer->gc.volunteers = heap->mutators.world ? &heap->mutators.world->gc.volunteers : NULL;
	tracer->flags = (kind == FALLOW_COLLECT_YOUNG ? TRACE_YOUNG : 0U) |
			(heap->options.shared_heap || restored_may_be_met(heap) ? TRACE_LOCAL : 0U);
	if (heap->spaces.condemned)
		tracer->flags = kind == FALLOW_COLLECT_YOUNG ? tracer->flags | TRACE_SHADING :
							       TRACE_CONCURRENT;
	tracer->flags |= tracer_standing_flags(heap);
	return tracer;
}
