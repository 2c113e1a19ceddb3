/* SPDX-License-Identifier: MIT */
/*
 * A template JIT for x86-64. Constants and symbols are written into the instructions, where the collector
 * keeps them up to date. The frame is in rbx, and the top of its operands in r12.
 */
#include <string.h>

#include "lisp.h"

#ifdef __x86_64__
#define IS_SUPPORTED true
#else
#define IS_SUPPORTED false
#endif

/* The function is assembled twice: to measure it and find its labels, and then in earnest. */
struct assembler {
	unsigned char *bytes; /* NULL the first time */
	const char *start;
	uint32_t size, exit;
	uint32_t labels[INSTRUCTIONS_MAX];
	uint32_t references[INSTRUCTIONS_MAX];
	size_t reference_count;
};

static void put(struct assembler *assembler, const void *bytes, size_t size)
{
	if (assembler->bytes)
		memcpy(assembler->bytes + assembler->size, bytes, size);
	assembler->size += (uint32_t)size;
}

#define PUT(...) \
	put(assembler, (unsigned char[]){ __VA_ARGS__ }, sizeof((unsigned char[]){ __VA_ARGS__ }))
#define FIELD(member) offsetof(struct frame, member)

static void put_32(struct assembler *assembler, uint32_t number)
{
	put(assembler, &number, sizeof(number));
}

static void put_distance(struct assembler *assembler, uintptr_t offset)
{
	put_32(assembler, (uint32_t)(offset - assembler->size - 4));
}

static void put_load(struct assembler *assembler, value v)
{
	PUT(0x48, 0xb8); /* movabs $v, %rax */
	if (is_object(v))
		assembler->references[assembler->reference_count++] = assembler->size;
	put(assembler, &v, sizeof(v));
}

static void put_push(struct assembler *assembler)
{
	PUT(0x49, 0x89, 0x04, 0x24, 0x49, 0x83, 0xc4, 8); /* mov %rax, (%r12); add $8, %r12 */
}

static void put_step(struct assembler *assembler, struct instruction instruction, uint32_t position)
{
	PUT(0x4c, 0x89, 0x63, FIELD(top), 0xc7, 0x43,
	    FIELD(position)); /* store the top and position */
	put_32(assembler, position);
	PUT(0x48, 0x89, 0xdf, 0xbe); /* mov %rbx, %rdi; mov $operation, %esi */
	put_32(assembler, instruction.operation);
	PUT(0xba); /* mov $argument, %edx */
	put_32(assembler, instruction.argument);
	PUT(0xe8); /* call step, which the space is near */
	put_distance(assembler, (uintptr_t)step - (uintptr_t)assembler->start);
	PUT(0x4c, 0x8b, 0x63, FIELD(top)); /* load the top */
}

static void put_global(struct assembler *assembler, value name, struct instruction instruction,
		       uint32_t position)
{
	uint32_t past_jump;

	put_load(assembler, name);
	PUT(0x48, 0x8b, 0x40, offsetof(struct symbol, global)); /* mov global(%rax), %rax */
	PUT(0x48, 0x83, 0xf8, UNBOUND, 0x75, 0);		/* cmp $UNBOUND, %rax; jne */
	past_jump = assembler->size;
	put_step(assembler, instruction, position);
	if (assembler->bytes)
		assembler->bytes[past_jump - 1] = (unsigned char)(assembler->size - past_jump);
	put_push(assembler);
}

static void put_local(struct assembler *assembler, uint32_t local)
{
	PUT(0x48, 0x8b, 0x43, FIELD(environment)); /* mov environment(%rbx), %rax */
	for (uint32_t depth = local / LOCALS_MAX; depth; depth--)
		PUT(0x48, 0x8b, 0x40, sizeof(struct row)); /* mov slots(%rax), %rax */
	PUT(0x48, 0x8b, 0x80);
	put_32(assembler, (uint32_t)(sizeof(struct row) + local % LOCALS_MAX * sizeof(value)));
	put_push(assembler);
}

static void put_instruction(struct assembler *assembler, const struct function *function,
			    uint32_t position)
{
	const struct instruction now = function->instructions[position];
	const value *constants = AS(row, function->constants)->slots;

	assembler->labels[position] = assembler->size;
	if (now.operation == OP_CONSTANT) {
		put_load(assembler, constants[now.argument]);
		put_push(assembler);
	} else if (now.operation == OP_LOCAL) {
		put_local(assembler, now.argument);
	} else if (now.operation == OP_GLOBAL) {
		put_global(assembler, constants[now.argument], now, position);
	} else if (now.operation == OP_POP) {
		PUT(0x49, 0x83, 0xec, 8); /* sub $8, %r12 */
	} else if (now.operation == OP_JUMP) {
		PUT(0xe9);
		put_distance(assembler, assembler->labels[now.argument]);
	} else if (now.operation == OP_JUMP_UNLESS) {
		PUT(0x49, 0x83, 0xec, 8, 0x49, 0x83, 0x3c, 0x24, 0, 0x0f,
		    0x84); /* pop; cmp $0; je */
		put_distance(assembler, assembler->labels[now.argument]);
	} else if (now.operation == OP_RETURN) {
		PUT(0x31, 0xc0); /* xor %eax, %eax; it is the last, so the exit follows */
	} else {
		put_step(assembler, now, position);
	}
	if (now.operation == OP_TAIL_CALL) {
		PUT(0x84, 0xc0, 0x0f, 0x85); /* test %al, %al; jnz */
		put_distance(assembler, assembler->exit);
	}
}

static void assemble(struct assembler *assembler, const struct function *function)
{
	assembler->size = assembler->reference_count = 0;
	PUT(0x53, 0x41, 0x54, 0x50);			     /* push %rbx; push %r12; push %rax */
	PUT(0x48, 0x89, 0xfb, 0x4c, 0x8b, 0x63, FIELD(top)); /* mov %rdi, %rbx; load the top */
	for (uint32_t position = 0; position < function->array.length; position++)
		put_instruction(assembler, function, position);
	assembler->exit = assembler->size;
	PUT(0x4c, 0x89, 0x63, FIELD(top), 0x59, 0x41, 0x5c, 0x5b,
	    0xc3); /* store the top; pop; ret */
}

/* From the writing of the references to the filling of their object, there is no safepoint. */
static void jit_install(struct frame *frame, struct assembler *assembler,
			struct fallow_code_scope *scope, struct fallow_code *block)
{
	struct code *code = NULL;

	if (block) {
		assembler->bytes = fallow_code_writable(scope, block);
		assembler->start = block->start;
		assemble(assembler, AS(function, frame->function));
	}
	if (!fallow_code_end(scope, NULL) && block)
		code = fallow_allocate_code(lisp->thread, classes[CODE], assembler->reference_count,
					    block, FALLOW_ALLOCATE_TRY);
	if (!code) {
		fallow_code_free(block);
		return;
	}
	code->block = block;
	memcpy(code->references, assembler->references,
	       assembler->reference_count * sizeof(uint32_t));
	STORE(AS(function, frame->function), code, (value)code);
}

/* Whatever goes wrong, the function is simply interpreted. */
void jit_compile(struct frame *frame)
{
	const struct fallow_code_options options = { .size = sizeof(options),
						     .range = 16 << 20,
						     .near = (const void *)(uintptr_t)step };
	struct fallow_code_space *space =
		IS_SUPPORTED ? fallow_heap_code_space(lisp->thread, &options, NULL) : NULL;
	struct fallow_code_scope *scope = space ? fallow_code_begin(space, 0, NULL) : NULL;
	const value name = AS(function, frame->function)->name;
	struct assembler assembler = { 0 };
	char label[80];

	if (!scope)
		return;
	snprintf(label, sizeof(label), "lisp:%s", name ? text_of(name) : "(anonymous)");
	assemble(&assembler, AS(function, frame->function));
	jit_install(frame, &assembler, scope,
		    fallow_reserve_code(lisp->thread, scope, assembler.size, label));
}

void jit_trace(void *object, struct fallow_visitor *visitor)
{
	const struct code *code = object;

	for (size_t i = 0; code->block && i < code->array.length; i++)
		fallow_visit_embedded(visitor, code->block, code->references[i]);
}

static bool jit_discard(void *object, void *data UNUSED)
{
	if (is((value)object, FUNCTION)) {
		STORE(AS(function, object), code, NIL);
		AS(function, object)->calls = 0;
	}
	return true;
}

/* Code that is running lasts until its frames have returned. */
void jit_discard_all(void)
{
	fallow_iterate(lisp->thread, jit_discard, NULL);
}
