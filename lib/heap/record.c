/* SPDX-License-Identifier: MIT */
/* Records, which end with their objects. They are in linked lists, so a collection never allocates for them. */
#include "heap/record.h"

#include <errno.h>
#include <stdlib.h>

#include "base/kernel/inject.h"
#include "heap/buffer.h"
#include "heap/code.h"
#include "heap/events.h"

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

static void *record_create(struct fallow_heap *heap, struct record_lists *lists,
			   struct fallow_object *object, size_t size)
{
	struct record *record = inject_failure(INJECT_MALLOC) ? NULL : calloc(1, size);

	if (!record)
		return NULL;
	record->object = object;
	heap_lock(heap);
	record_push(&lists->young, record);
	heap_unlock(heap);
	return record;
}

/* Follows survivors, which are old from now on, and moves the other records to @dead. */
static void records_sort(struct record_lists *lists, enum fallow_collection kind,
			 struct record **dead)
{
	struct record *unsorted[] = { lists->young, NULL };
	struct record *record;

	lists->young = NULL;
	if (kind != FALLOW_COLLECT_YOUNG) {
		unsorted[1] = lists->old;
		lists->old = NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(unsorted); i++) {
		while ((record = record_pop(&unsorted[i]))) {
			struct fallow_object *survivor =
				record->object ? trace_survivor(record->object) : NULL;

			if (survivor)
				record->object = survivor;
			record_push(survivor ? &lists->old : dead, record);
		}
	}
}

bool records_queue_finalizers(struct tracer *tracer, enum fallow_collection kind)
{
	struct record_lists *finalizers = &tracer->heap->finalizers;
	struct record *dead = NULL, *record;
	bool any;

	records_sort(finalizers, kind, &dead);
	any = dead;
	while ((record = record_pop(&dead))) {
		record->object = trace_reach(tracer, record->object);
		record_push(&finalizers->due, record);
	}
	return any;
}

static void records_bury_classes(struct fallow_heap *heap, bool all)
{
	for (struct class **link = &heap->classes; *link;) {
		struct class *class = *link;

		if (!all && trace_survivor(class->public.object)) {
			link = &class->next;
			continue;
		}
		*link = class->next;
		class->next = heap->dead_classes;
		heap->dead_classes = class;
	}
}

static void records_release_samples(struct record **list)
{
	for (struct record *record; (record = record_pop(list)); free(record))
		sample_release(container_of(record, struct sampled, record)->sample);
}

void records_add_sample(struct fallow_heap *heap, struct fallow_object *object,
			struct sample sample)
{
	struct sampled *sampled = record_create(heap, &heap->sampled, object, sizeof(*sampled));

	if (sampled)
		sampled->sample = sample;
	else
		sample_release(sample);
}

void records_bury(struct fallow_heap *heap, enum fallow_collection kind)
{
	struct record *dead = NULL, *record;

	records_sort(&heap->natives, kind, &dead);
	while ((record = record_pop(&dead))) {
		heap->native_bytes -= container_of(record, struct fallow_native, record)->size;
		record_push(&heap->natives.due, record);
	}
	records_sort(&heap->watched, kind, &dead);
	while ((record = record_pop(&dead))) {
		events_tell(heap, died, record->object);
		free(record);
	}
	records_sort(&heap->sampled, kind, &dead);
	records_release_samples(&dead);
	if (kind == FALLOW_COLLECT_YOUNG)
		return;
	code_sweep(heap);
	records_bury_classes(heap, false);
}

static void records_delete_natives(struct record **list)
{
	for (struct record *record; (record = record_pop(list));) {
		struct fallow_native *native = container_of(record, struct fallow_native, record);

		if (native->deleter)
			native->deleter(native->pointer);
		free(native);
	}
}

struct remains records_take_remains(struct fallow_heap *heap)
{
	const struct remains remains = { heap->natives.due, heap->dead_classes };

	heap->natives.due = NULL;
	heap->dead_classes = NULL;
	return remains;
}

void records_dispose(struct remains remains)
{
	records_delete_natives(&remains.natives);
	while (remains.classes) {
		struct class *class = remains.classes;

		remains.classes = class->next;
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
	records_visit(heap->finalizers.due, visitor);
}

void records_visit_waiting(struct fallow_heap *heap, struct fallow_visitor *visitor)
{
	records_visit(heap->finalizers.young, visitor);
	records_visit(heap->finalizers.old, visitor);
	records_visit(heap->natives.young, visitor);
	records_visit(heap->natives.old, visitor);
	records_visit(heap->watched.young, visitor);
	records_visit(heap->watched.old, visitor);
	records_visit(heap->sampled.young, visitor);
	records_visit(heap->sampled.old, visitor);
}

static void records_free(struct record **list)
{
	while (*list)
		free(record_pop(list));
}

void records_destroy(struct fallow_heap *heap)
{
	records_free(&heap->finalizers.young);
	records_free(&heap->finalizers.old);
	records_free(&heap->finalizers.due);
	records_free(&heap->watched.young);
	records_free(&heap->watched.old);
	records_release_samples(&heap->sampled.young);
	records_release_samples(&heap->sampled.old);
	records_delete_natives(&heap->natives.young);
	records_delete_natives(&heap->natives.old);
	records_bury_classes(heap, true);
	records_dispose(records_take_remains(heap));
}

int fallow_finalizer_add(struct fallow_thread *thread, void *object,
			 void (*finalize)(struct fallow_thread *thread, void *object, void *data),
			 void *data)
{
	struct fallow_heap *heap = tract_of_argument(thread_of(thread), object, __func__)->heap;
	struct finalizer *finalizer =
		record_create(heap, &heap->finalizers, object, sizeof(*finalizer));

	if (!finalizer)
		return -ENOMEM;
	finalizer->finalize = finalize;
	finalizer->data = data;
	return 0;
}

int fallow_watch(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = tract_of_argument(thread_of(thread), object, __func__)->heap;

	return record_create(heap, &heap->watched, object, sizeof(struct record)) ? 0 : -ENOMEM;
}

static struct record *records_take_finalizer(struct fallow_heap *heap)
{
	struct record *record;

	heap_lock(heap);
	record = record_pop(&heap->finalizers.due);
	heap_unlock(heap);
	return record;
}

size_t fallow_finalizers_run(struct fallow_thread *thread)
{
	struct record *record;
	size_t count = 0;

	for (; (record = records_take_finalizer(thread_of(thread)->heap)); count++) {
		/* Freed first, since the finalizer may longjmp. */
		const struct finalizer finalizer = *container_of(record, struct finalizer, record);

		free(record);
		finalizer.finalize(thread, finalizer.record.object, finalizer.data);
	}
	return count;
}

struct fallow_native *fallow_native_add(struct fallow_thread *thread, void *object, void *pointer,
					void (*deleter)(void *pointer), size_t size)
{
	struct fallow_heap *heap = tract_of_argument(thread_of(thread), object, __func__)->heap;
	struct fallow_native *native = record_create(heap, &heap->natives, object, sizeof(*native));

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
	heap->native_bytes += after - before;
	heap->sizing.spent += size_excess(after, before);
	is_spent = heap->sizing.spent > heap->sizing.nursery;
	heap_unlock(heap);
	/* The next allocation then finds the nursery spent. */
	if (is_spent && heap == thread->heap)
		buffer_retire_all(thread);
	else if (is_spent)
		fallow_request_collection(heap, FALLOW_COLLECT_OLD);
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
