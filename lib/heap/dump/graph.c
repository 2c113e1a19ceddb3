/* SPDX-License-Identifier: MIT */
/*
 * Heap dumps in Chrome's .heapsnapshot format. That gives its counts first and its edges last, so the
 * heap is passed over four times, and nothing of it is kept.
 */
#include "heap/dump/graph.h"

#include <errno.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <fallow/profile.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/text/json.h"
#include "base/threads/fork.h"
#include "heap/dump/ordinals.h"
#include "heap/mutators/stop.h"
#include "heap/roots/pinned.h"
#include "heap/roots/roots.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/walk.h"
#include "store/sink.h"

#define NODE_FIELDS 7
#define SYNTHETIC_NODES 2 /* the root, and under it the one that has the heap's roots */

/* These are places in the lists that graph_meta has. */
enum node_type {
	NODE_OBJECT = 3,
	NODE_SYNTHETIC = 9
};
enum edge_type {
	EDGE_ELEMENT = 1,
	EDGE_INTERNAL = 3,
	EDGE_WEAK = 6
};

enum graph_string {
	STRING_EMPTY,
	STRING_ROOTS,
	STRING_CLASS,
	STRING_WEAK,
	STRING_FIRST_CLASS
};

static const char graph_meta[] =
	"{\"snapshot\":{\"meta\":{"
	"\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\","
	"\"trace_node_id\",\"detachedness\"],"
	"\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\","
	"\"regexp\",\"number\",\"native\",\"synthetic\"],"
	"\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
	"\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
	"\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\","
	"\"shortcut\",\"weak\"],\"string_or_number\",\"node\"],"
	"\"trace_function_info_fields\":[],\"trace_node_fields\":[],\"sample_fields\":[],"
	"\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

struct graph {
	struct fallow_visitor visitor;
	struct fallow_heap *heap;
	FILE *file;
	struct ordinals ordinals;
	struct table class_strings;
	struct vector classes;
	int result;

	/* For the edges of one node. */
	struct fallow_object *holder; /* NULL for the roots */
	size_t edges;
	size_t edges_to_write; /* 0 in the passes that only count */
	size_t total;
};

/* printf() would take most of a dump's time. */
static void graph_write_row(FILE *file, const size_t *numbers, size_t count)
{
	char text[NODE_FIELDS * 21 + 1], *at = text + sizeof(text);

	*--at = '\n';
	while (count--) {
		size_t number = numbers[count];

		do {
			*--at = (char)('0' + number % 10);
		} while (number /= 10);
		*--at = ',';
	}
	(void)fwrite(at, 1, (size_t)(text + sizeof(text) - at), file);
}

/* What lies outside the heaps that are being dumped is left out. */
static void graph_add_edge(struct graph *graph, enum edge_type type, size_t name,
			   const struct fallow_object *target)
{
	const size_t ordinal = ordinals_find(&graph->ordinals, target);

	if (ordinal != ORDINAL_NONE && graph->edges++ < graph->edges_to_write)
		graph_write_row(graph->file,
				(size_t[]){ type, name, (SYNTHETIC_NODES + ordinal) * NODE_FIELDS },
				3);
}

/* An edge is named by its slot's word in the object, or by its turn if it has no slot there. */
static struct fallow_object *graph_visit(struct fallow_visitor *visitor,
					 struct fallow_object *target, const fallow_value *slot)
{
	struct graph *graph = container_of(visitor, struct graph, visitor);
	const struct fallow_object *holder = graph->holder;

	if (holder && !slot && target == object_class(holder)->public.object)
		graph_add_edge(graph, EDGE_INTERNAL, STRING_CLASS, target);
	else if (holder &&
		 span_contains((struct span){ (char *)holder, fallow_object_size(holder) }, slot))
		graph_add_edge(graph, EDGE_ELEMENT, (size_t)(slot - &holder->header), target);
	else
		graph_add_edge(graph, EDGE_ELEMENT, graph->edges, target);
	return target;
}

static void graph_visit_weak(struct fallow_visitor *visitor, fallow_value *slot)
{
	graph_add_edge(container_of(visitor, struct graph, visitor), EDGE_WEAK, STRING_WEAK,
		       value_object(&visitor->tagging, *slot));
}

/* The format has no ephemerons. The value is shown as its table's, which is where a reader looks. */
static void graph_visit_ephemeron(struct fallow_visitor *visitor, fallow_value *key,
				  fallow_value *value)
{
	graph_visit_weak(visitor, key);
	fallow_visit(visitor, value);
}

static size_t graph_pass_edges(struct graph *graph, struct fallow_object *holder, size_t to_write)
{
	graph->holder = holder;
	graph->edges = 0;
	graph->edges_to_write = to_write;
	if (holder) {
		graph->visitor.heap = heap_of_block(gc_block_of(holder));
		visit_object(&graph->visitor, holder);
		return graph->edges;
	}
	heap_for_each_referrer(referrer, graph->heap) {
		graph->visitor.heap = referrer;
		pinned_visit(referrer, FALLOW_COLLECT_FULL, &graph->visitor);
		roots_visit_own(referrer, FALLOW_COLLECT_FULL, &graph->visitor);
	}
	return graph->edges;
}

static bool graph_number(void *object, void *data)
{
	struct graph *graph = data;
	const struct class *class = object_class(object);
	struct table_entry *name = table_add(&graph->class_strings, (uintptr_t) class);

	if (name && !name->value && vector_push(&graph->classes, (uintptr_t) class))
		name->value = STRING_FIRST_CLASS + graph->classes.count - 1;
	if (!name || !name->value || !ordinals_add(&graph->ordinals, object))
		graph->result = -ENOMEM;
	return !graph->result;
}

static bool graph_count_edges(void *object, void *data)
{
	((struct graph *)data)->total += graph_pass_edges(data, object, 0);
	return true;
}

/* Chrome gives a heap's objects odd ids. */
static bool graph_write_node(void *object, void *data)
{
	struct graph *graph = data;
	const size_t name =
		table_find(&graph->class_strings, (uintptr_t)object_class(object))->value;
	const size_t id = 2 * (SYNTHETIC_NODES + graph->total++) + 1;

	graph_write_row(graph->file,
			(size_t[NODE_FIELDS]){ NODE_OBJECT, name, id, fallow_object_size(object),
					       graph_pass_edges(graph, object, 0) },
			NODE_FIELDS);
	return !ferror(graph->file);
}

static bool graph_write_edges(void *object, void *data)
{
	graph_pass_edges(data, object, SIZE_MAX);
	return !ferror(((struct graph *)data)->file);
}

static void graph_pass(struct graph *graph, bool (*visit)(void *object, void *data))
{
	heap_for_each_referrer(referrer, graph->heap) {
		if (!walk_heap(referrer, visit, graph))
			return;
	}
}

static void graph_write_strings(const struct graph *graph)
{
	(void)fputs("],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n"
		    "\"locations\":[],\n\"strings\":[\"\",\n\"(GC roots)\",\n\"class\",\n\"weak\"",
		    graph->file);
	for (size_t i = 0; i < graph->classes.count; i++) {
		(void)fputs(",\n", graph->file);
		json_write_string(graph->file,
				  ((const struct class *)graph->classes.words[i])->name);
	}
	(void)fputs("]}\n", graph->file);
}

static void graph_write(struct graph *graph)
{
	FILE *file = graph->file;
	size_t roots;

	heap_for_each_referrer(referrer, graph->heap) {
		referrer->spaces.epoch++;
		pinned_find(referrer, FALLOW_COLLECT_FULL);
	}
	graph_pass(graph, graph_number);
	if (graph->result)
		return;
	roots = graph_pass_edges(graph, NULL, 0);
	graph_pass(graph, graph_count_edges);
	(void)fprintf(file,
		      "%s\"node_count\":%zu,\"edge_count\":%zu,\"trace_function_count\":0},\n"
		      "\"nodes\":[%d,%d,1,0,1,0,0\n,%d,%d,3,0,%zu,0,0\n",
		      graph_meta, SYNTHETIC_NODES + graph->ordinals.count, 1 + roots + graph->total,
		      NODE_SYNTHETIC, STRING_EMPTY, NODE_SYNTHETIC, STRING_ROOTS, roots);
	graph->total = 0;
	graph_pass(graph, graph_write_node);
	(void)fprintf(file, "],\n\"edges\":[%d,1,%d\n", EDGE_ELEMENT, NODE_FIELDS);
	/* A scanned stack may have changed since its roots were counted. */
	for (size_t i = graph_pass_edges(graph, NULL, roots); i < roots; i++)
		graph_write_row(file, (size_t[]){ EDGE_WEAK, STRING_WEAK, NODE_FIELDS }, 3);
	graph_pass(graph, graph_write_edges);
	graph_write_strings(graph);
}

static int graph_dump(struct thread *thread, const char *path, struct fallow_error *error)
{
	struct graph graph = {
		.visitor = { thread->heap, thread->heap->tagging, graph_visit, graph_visit_weak,
			     graph_visit_ephemeron, pointers_visit, .is_beside_program = false },
		.heap = thread->heap,
	};
	struct sink sink;
	const int result = sink_open(&sink, path, error);

	if (result)
		return result;
	graph.file = sink.file;
	__fsetlocking(graph.file, FSETLOCKING_BYCALLER);
	stop_begin(thread);
	graph_write(&graph);
	stop_end(thread);
	ordinals_free(&graph.ordinals);
	table_free(&graph.class_strings);
	vector_free(&graph.classes);
	return sink_close(&sink, graph.result, error);
}

int fallow_heap_dump(struct fallow_thread *thread, const char *path, struct fallow_error *error)
{
	if (fallow_collect(thread, FALLOW_COLLECT_OLD))
		return error_set(error, -EBUSY,
				 "a heap cannot be dumped where collection is forbidden");
	return graph_dump(thread_of(thread), path, error);
}

/* Only the first time, since a runtime that recovers may run out again and again. */
void graph_dump_at_exhaustion(struct thread *thread)
{
	static _Atomic pid_t dumped_by;
	struct fallow_error error = { .message = "its path is too long" };
	char path[PATH_MAX];

	if (!settings.heap_dump.text || atomic_exchange(&dumped_by, getpid()) == getpid())
		return;
	if (filename_expand(&settings.heap_dump,
			    fork_generation() ? FILENAME_BORROWED : FILENAME_OWNED, path) ||
	    graph_dump(thread, path, &error))
		message_warn("FALLOW_HEAP_DUMP: %s", error.message);
	else
		message_warn("a heap has run out of memory, and is dumped in %.300s", path);
}
