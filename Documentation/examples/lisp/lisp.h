/* SPDX-License-Identifier: MIT */
/* A small Lisp on Fallow's public interface: its values, and what its parts offer each other. */
#ifndef LISP_H
#define LISP_H

#include <stdio.h>

#include <fallow/fallow.h>

/*
 * An odd value is an integer, and one that ends in binary 10 a constant. The rest are objects, but for
 * zero: that is the empty list and false, so a new object's slots need no filling.
 */
typedef fallow_value value;

#define TAG_MASK 3
#define NIL ((value)0)
#define TRUE ((value)2)
#define UNBOUND ((value)6)
#define CLEARED ((value)10)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum kind {
	PAIR,
	STRING,
	SYMBOL,
	ROW,
	VECTOR,
	ENTRIES,
	TABLE,
	FUNCTION,
	CLOSURE,
	PRIMITIVE,
	COROUTINE,
	ERROR,
	CODE,
	KINDS,
};

struct pair {
	struct fallow_object object;
	value car, cdr;
	size_t line;
};

struct string {
	struct fallow_array array; /* with a zero at the end */
	char bytes[];
};

struct symbol {
	struct fallow_object object;
	value name, global, next;
	size_t version; /* how often it has been defined */
};

/* An environment is a row that begins with its parent. A table's entries are keys, each before its value. */
struct row {
	struct fallow_array array;
	value slots[];
};

/* A vector or a table. */
struct container {
	struct fallow_object object;
	value row;
	size_t used;
};

enum operation {
	OP_CONSTANT,
	OP_LOCAL, /* its argument is a depth times LOCALS_MAX, plus a slot */
	OP_GLOBAL,
	OP_SET_LOCAL,
	OP_SET_GLOBAL,
	OP_DEFINE,
	OP_CLOSURE,
	OP_CALL,
	OP_TAIL_CALL,
	OP_POP,
	OP_JUMP,
	OP_JUMP_UNLESS,
	OP_RETURN,
};

#define LOCALS_MAX 32
#define OPERANDS_MAX 32
#define INSTRUCTIONS_MAX 1024

struct instruction {
	uint32_t operation, argument, line;
};

struct function {
	struct fallow_array array;
	value name, constants, code;
	uint32_t arity, calls;
	size_t version; /* of its name, when it was defined */
	struct instruction instructions[];
};

struct closure {
	struct fallow_object object;
	value function, environment;
};

/* A primitive's arguments are roots, and stay up to date. */
struct builtin {
	const char *name;
	int arity; /* or -1 for any */
	value (*run)(value *arguments, size_t count);
};

#define UNUSED __attribute__((unused))
#define BUILTIN(name) static value builtin_##name(value *arguments UNUSED, size_t count UNUSED)

/* It is a constant outside every heap, which all the threads share. */
struct primitive {
	struct fallow_object object;
	const struct builtin *builtin;
};

struct coroutine {
	struct fallow_object object;
	struct fiber *fiber;
};

struct error {
	struct fallow_object object;
	value message, trace;
};

struct code {
	struct fallow_array array;
	struct fallow_code *block;
	uint32_t references[]; /* where in the block they are */
};

/* A call in progress. It is on the C stack, and the root callback reports it. */
struct frame {
	value *top;
	value function, environment;
	uint32_t position;
	const void *machine_code;
	struct frame *caller;
	value operands[OPERANDS_MAX];
};

/* The main stack or a coroutine's. */
struct stack {
	struct frame *frame;
	size_t room; /* for more frames */
	struct handler *handler;
	struct stack *next;
};

enum root {
	ROOT_SYMBOLS,
	ROOT_THROWN,
	ROOT_PASSED,
	ROOT_NO_MEMORY,
	ROOTS
};

struct options {
	size_t limit;
	bool interprets;
	const char *image;
};

/* Each thread has one, with a local heap. */
struct lisp {
	struct options options;
	struct fallow_heap *heap;
	struct fallow_thread *thread, *shared;
	value roots[ROOTS];
	struct stack main_stack, *stack;
	bool is_compiling, is_interrupted;
	size_t mailbox;
};

extern _Thread_local struct lisp *lisp;
extern struct fallow_class *classes[KINDS];
extern struct fallow_heap *shared_heap;

static inline value integer(intptr_t number)
{
	return (value)number << 1 | 1;
}

static inline value truth(bool condition)
{
	return condition ? TRUE : NIL;
}

static inline bool is_object(value v)
{
	return v && !(v & TAG_MASK);
}

static inline bool is(value v, enum kind kind)
{
	return is_object(v) && fallow_class_of((void *)v) == classes[kind];
}

/* For a value whose kind is known. */
#define AS(type, v) ((struct type *)(v))
#define STORE(object, member, v) fallow_store(lisp->thread, object, &(object)->member, v)

/* objects.c. All that allocate keep their arguments alive, and raise an error rather than fail. */
bool classes_create(struct fallow_error *error);
void *allocate(enum kind kind, size_t length);
struct fallow_ref hold(value v);
value held(struct fallow_ref ref);
value cons(value car, value cdr);
value make_string(const char *bytes, size_t length);
value intern(const char *name);
const char *text_of(value string_or_symbol);
void *expect(value v, enum kind kind);
intptr_t expect_integer(value v);

/* read.c and print.c */
struct reader {
	const char *at;
	size_t line;
};

bool read_form(struct reader *reader, value *form);
void print(FILE *file, value v, bool quoted);

/* compile.c: makes a closure of no arguments. */
value compile(value form);

/* run.c. @call is roots: what is called, and then its @count arguments. */
value apply(value *call, size_t count);
value apply_to(value callee, const value *argument);

/* Does an instruction that is not a jump, pop or return. Returns whether the frame has a new function. */
bool step(struct frame *frame, enum operation operation, uint32_t argument);

/* errors.c */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_for_memory(void);
_Noreturn void raise_error(value error);

/* Returns false, with the error in ROOT_THROWN, if @body raises one. */
bool attempt(void (*body)(void *data), void *data);
void errors_prepare(void);
void print_error(FILE *file, value error);

/* jit.c */
void jit_compile(struct frame *frame);
void jit_trace(void *object, struct fallow_visitor *visitor);
void jit_discard_all(void);

/* coroutines.c */
void coroutines_free_all(void);

/* workers.c */
void workers_join_all(void);

/* boot.c */
void primitives_create(void);

/* Runs @body in a new Lisp on this thread. Returns false, having said why, if anything fails. */
bool lisp_run(struct options options, size_t mailbox, void (*body)(void *data), void *data);
void lisp_evaluate(const char *source);
void lisp_save(const char *path);

/* Each ends with an entry that has no name. */
extern const struct builtin basic_builtins[], vector_builtins[], table_builtins[], error_builtins[],
	coroutine_builtins[], worker_builtins[];

#endif
