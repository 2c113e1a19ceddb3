/* SPDX-License-Identifier: MIT */
/* Records are in linked lists, and each finalizer has room in the queue, so a collection never allocates for them. */
#include "heap/roots/records.h"

#include <errno.h>
#include <stdlib.h>

#include "base/kernel/inject.h"
#include "heap/events.h"
#include "heap/mutators/buffer.h"
#include "heap/spaces/block.h"

struct record {
	struct record *next;
	struct fallow_object *object; /* NULL once the record has been removed */
};

struct finalizer {
	struct record record;
	void (*finalize)(struct fallow_thread *thread, void *object, void *data);
	void *data;
};

struct fallow_native {
	struct record record;
	struct fallow_heap *heap;
	void *pointer;
	void (*deleter)(void *pointer);
	size_t size;
};

struct sampled {
	struct record record;
	struct sample sample;
};

static void record_push(struct record **list, struct record *record)
{
	record->next = *list;
	*list = record;
}

static struct record *record_pop(struct record **list)
{
	struct record *record = *list;

	if (record)
		*list = record->next;
	return record;
}

static struct gc_finalizer record_as_due(const struct record *record)
{
	const struct finalizer *finalizer = container_of(record, const struct finalizer, record);

	return (struct gc_finalizer){ .function.with_thread = finalizer->finalize,
				      .data = finalizer->data,
				      .object = record->object };
}

static void *record_create(struct fallow_heap *heap, enum record_kind kind,
			   struct fallow_object *object, size_t size)
{
	struct record *record = inject_failure(INJECT_MALLOC) ? NULL : calloc(1, size);
	struct records *records = &heap->records;
	bool has_room;

	if (!record)
		return NULL;
	record->object = object;
	heap_lock(heap);
	has_room = kind != RECORD_FINALIZER ||
		   gc_finalization_reserve(&records->due, records->finalizer_count + 1);
	if (has_room) {
		records->finalizer_count += kind == RECORD_FINALIZER;
		record_push(&records->young[kind], record);
	}
	heap_unlock(heap);
	if (has_room)
		return record;
	free(record);
	return NULL;
}

/* Follows survivors, which are old from now on. Returns a list of the other records. */
static struct record *records_sort(struct fallow_heap *heap, enum record_kind kind,
				   enum fallow_collection collection)
{
	const uintptr_t condemned = heap->spaces.condemned;
	struct records *records = &heap->records;
	struct record **const old = condemned ? &records->doubtful[kind] : &records->old[kind];
	struct record *unsorted[] = { records->young[kind], NULL };
	struct record *dead = NULL;

	records->young[kind] = NULL;
	if (collection != FALLOW_COLLECT_YOUNG) {
		unsorted[1] = *old;
		*old = NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(unsorted); i++) {
		for (struct record *record; (record = record_pop(&unsorted[i]));) {
			struct fallow_object *survivor =
				record->object ? block_survivor(heap, record->object) : NULL;

			if (!survivor) {
				record_push(&dead, record);
				continue;
			}
			record->object = survivor;
			record_push(cohort_is_white(condemned, survivor) ? old :
									   &records->old[kind],
				    record);
		}
	}
	return dead;
}

void records_begin_marking(struct records *records)
{
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		records->unsorted[kind] = &records->old[kind];
	records->revival = (struct revival){ 0 };
}

bool records_find_doubtful(struct fallow_heap *heap, size_t budget)
{
	struct records *records = &heap->records;

	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
		struct record **link = records->unsorted[kind];

		for (; link && *link && budget; budget--) {
			if ((*link)->object &&
			    !cohort_is_white(heap->spaces.condemned, (*link)->object)) {
				link = &(*link)->next;
				continue;
			}
			record_push(&records->doubtful[kind], record_pop(link));
			records->revival.doubtful += kind == RECORD_FINALIZER;
		}
		records->unsorted[kind] = link && *link ? link : NULL;
	}
	return budget;
}

void records_begin_revival(struct records *records)
{
	records->revival.step = REVIVAL_SORTING;
}

/* Returns what is left of @budget. */
static size_t records_sort_for_revival(struct fallow_heap *heap, size_t budget)
{
	struct records *records = &heap->records;
	struct revival *revival = &records->revival;

	for (; revival->step == REVIVAL_SORTING && budget; budget--) {
		struct record *record = record_pop(&records->doubtful[RECORD_FINALIZER]);

		if (!record) {
			revival->step = REVIVAL_MARKING;
			revival->unmarked = &revival->dead;
		} else if (cohort_is_white(heap->spaces.condemned, record->object)) {
			record_push(&revival->dead, record);
			records->finalizer_count--;
		} else {
			record_push(&records->old[RECORD_FINALIZER], record);
		}
	}
	return budget;
}

bool records_revive(struct fallow_visitor *visitor, size_t budget)
{
	struct revival *revival = &visitor->heap->records.revival;

	budget = records_sort_for_revival(visitor->heap, budget);
	for (; revival->step == REVIVAL_MARKING && *revival->unmarked && budget; budget--) {
		visitor->strong(visitor, (*revival->unmarked)->object, NULL);
		revival->unmarked = &(*revival->unmarked)->next;
	}
	return budget;
}

static void records_end_revival(struct records *records)
{
	struct revival *revival = &records->revival;

	if (revival->step == REVIVAL_MARKING) {
		while (*revival->unmarked)
			revival->unmarked = &(*revival->unmarked)->next;
		*revival->unmarked = records->revived;
		records->revived = revival->dead;
	}
	*revival = (struct revival){ 0 };
}

/* Weak references to the objects of a revival have been cleared, so their finalizers fall due even now. */
void records_abandon_marking(struct fallow_heap *heap)
{
	struct records *records = &heap->records;

	records_sort_for_revival(heap, SIZE_MAX);
	records_end_revival(records);
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
		while (records->doubtful[kind])
			record_push(&records->old[kind], record_pop(&records->doubtful[kind]));
	}
}

bool records_queue_finalizers(struct fallow_visitor *visitor, enum fallow_collection kind)
{
	struct records *records = &visitor->heap->records;
	struct record *dead = records_sort(visitor->heap, RECORD_FINALIZER, kind);
	const bool has_any = dead;

	gc_assert_phase(&visitor->heap->collectors.cycle, GC_PHASE_WEAK);
	for (struct record *record; (record = record_pop(&dead)); records->finalizer_count--) {
		record->object = visitor->strong(visitor, record->object, NULL);
		gc_finalization_push(&records->due, record_as_due(record));
		record_push(&records->dead.finalizers, record);
	}
	if (kind != FALLOW_COLLECT_YOUNG)
		records_end_revival(records);
	gc_finalization_trim(&records->due, records->finalizer_count);
	return has_any;
}

static void records_sweep_classes(struct fallow_heap *heap, bool are_all_dead)
{
	struct records *records = &heap->records;

	for (struct class **link = &records->classes, *class; (class = *link);) {
		if (!are_all_dead && block_survivor(heap, class->public.object)) {
			link = &class->next;
			continue;
		}
		*link = class->next;
		class->next = records->dead.classes;
		records->dead.classes = class;
	}
}

/* Frees a list of records, and what they hold. */
static void records_free(struct record *list, enum record_kind kind)
{
	for (struct record *record; (record = record_pop(&list)); free(record)) {
		const struct fallow_native *native =
			container_of(record, struct fallow_native, record);

		if (kind == RECORD_SAMPLE)
			sample_release(container_of(record, struct sampled, record)->sample);
		else if (kind == RECORD_NATIVE && native->deleter)
			native->deleter(native->pointer);
	}
}

void records_add_sample(struct fallow_heap *heap, struct fallow_object *object,
			struct sample sample)
{
	struct sampled *sampled = record_create(heap, RECORD_SAMPLE, object, sizeof(*sampled));

	if (sampled)
		sampled->sample = sample;
	else
		sample_release(sample);
}

void records_sweep(struct fallow_heap *heap, enum fallow_collection kind)
{
	struct records *records = &heap->records;
	struct record *dead = records_sort(heap, RECORD_NATIVE, kind), *record;

	gc_assert_phase(&heap->collectors.cycle, GC_PHASE_WEAK);
	while ((record = record_pop(&dead))) {
		heap->spaces.native_bytes -=
			container_of(record, struct fallow_native, record)->size;
		record_push(&records->dead.natives, record);
	}
	for (dead = records_sort(heap, RECORD_WATCH, kind); (record = record_pop(&dead));
	     free(record))
		events_tell(heap, died, record->object);
	records_free(records_sort(heap, RECORD_SAMPLE, kind), RECORD_SAMPLE);
	if (kind != FALLOW_COLLECT_YOUNG)
		records_sweep_classes(heap, false);
}

struct dead_records records_take_dead(struct fallow_heap *heap)
{
	const struct dead_records dead = heap->records.dead;

	heap_assert_owned(heap);
	heap->records.dead = (struct dead_records){ 0 };
	return dead;
}

void records_dispose(struct dead_records dead)
{
	records_free(dead.finalizers, RECORD_FINALIZER);
	records_free(dead.natives, RECORD_NATIVE);
	while (dead.classes) {
		struct class *class = dead.classes;

		dead.classes = class->next;
		class->public.object = NULL;
		fallow_class_destroy(&class->public);
	}
}

static void records_visit(struct record *list, struct fallow_visitor *visitor)
{
	for (; list; list = list->next) {
		if (list->object)
			list->object = visitor->strong(visitor, list->object, NULL);
	}
}

void records_visit_due(struct fallow_heap *heap, struct fallow_visitor *visitor)
{
	for (size_t i = 0; i < heap->records.due.count; i++) {
		struct gc_finalizer *finalizer = gc_finalization_at(&heap->records.due, i);

		finalizer->object = visitor->strong(visitor, finalizer->object, NULL);
	}
	records_visit(heap->records.revived, visitor);
}

void records_visit_waiting(struct fallow_heap *heap, struct fallow_visitor *visitor)
{
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
		records_visit(heap->records.young[kind], visitor);
		records_visit(heap->records.old[kind], visitor);
		records_visit(heap->records.doubtful[kind], visitor);
	}
	records_visit(heap->records.revival.dead, visitor);
}

void records_destroy(struct fallow_heap *heap)
{
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
		records_free(heap->records.young[kind], kind);
		records_free(heap->records.old[kind], kind);
	}
	records_free(heap->records.revived, RECORD_FINALIZER);
	records_sweep_classes(heap, true);
	records_dispose(records_take_dead(heap));
	gc_finalization_destroy(&heap->records.due);
}

int fallow_finalizer_add(struct fallow_thread *thread, void *object,
			 void (*finalize)(struct fallow_thread *thread, void *object, void *data),
			 void *data)
{
	struct fallow_heap *heap = heap_of_block(block_of_argument(thread, object, __func__));
	struct finalizer *finalizer =
		record_create(heap, RECORD_FINALIZER, object, sizeof(*finalizer));

	if (!finalizer)
		return -ENOMEM;
	finalizer->finalize = finalize;
	finalizer->data = data;
	return 0;
}

int fallow_watch(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = heap_of_block(block_of_argument(thread, object, __func__));

	return record_create(heap, RECORD_WATCH, object, sizeof(struct record)) ? 0 : -ENOMEM;
}

static bool records_take_due(struct fallow_heap *heap, struct gc_finalizer *finalizer)
{
	struct record *revived;
	bool has_one;

	heap_lock(heap);
	revived = record_pop(&heap->records.revived);
	has_one = revived || gc_finalization_pop(&heap->records.due, finalizer);
	heap_unlock(heap);
	if (revived)
		*finalizer = record_as_due(revived);
	free(revived);
	return has_one;
}

size_t fallow_finalizers_run(struct fallow_thread *thread)
{
	size_t count = 0;

	for (struct gc_finalizer finalizer; records_take_due(thread_of(thread)->heap, &finalizer);
	     count++)
		finalizer.function.with_thread(thread, finalizer.object, finalizer.data);
	return count;
}

struct fallow_native *fallow_native_add(struct fallow_thread *thread, void *object, void *pointer,
					void (*deleter)(void *pointer), size_t size)
{
	struct fallow_heap *heap = heap_of_block(block_of_argument(thread, object, __func__));
	struct fallow_native *native = record_create(heap, RECORD_NATIVE, object, sizeof(*native));

	if (!native)
		return NULL;
	native->heap = heap;
	native->deleter = deleter;
	fallow_native_update(thread, native, pointer, size);
	return native;
}

void records_charge(struct thread *thread, struct fallow_heap *heap, size_t before, size_t after)
{
	bool is_spent;

	heap_lock(heap);
	heap->spaces.native_bytes += after - before;
	heap->pacer.spent += size_excess(after, before);
	is_spent = heap->pacer.spent > heap->pacer.budget;
	heap_unlock(heap);
	/* Without a buffer, the next allocation takes the slow path and finds the budget spent. */
	if (is_spent && heap == thread->heap)
		buffer_retire_all(thread);
	else if (is_spent)
		fallow_request_collection(heap, FALLOW_COLLECT_YOUNG);
}

void fallow_native_update(struct fallow_thread *thread, struct fallow_native *native, void *pointer,
			  size_t size)
{
	size = size_min(size, REGION_SIZE_MAX);
	records_charge(thread_of(thread), native->heap, native->size, size);
	native->pointer = pointer;
	native->size = size;
}

void *fallow_native_remove(struct fallow_thread *thread, struct fallow_native *native)
{
	fallow_native_update(thread, native, native->pointer, 0);
	native->record.object = NULL;
	native->deleter = NULL;
	return native->pointer;
}
