/* SPDX-License-Identifier: MIT */
/* Starts the instance of a program that is linked with libfallow-malloc.a. It always leads. */
#include "base/instance/instance.h"

/* clang-format off */
__asm__(".pushsection .note.fallow, \"a\", %note\n"
	".balign 4\n"
	".long 2f - 1f, 0, " STRINGIFY(INSTANCE_NOTE_TYPE) "\n"
	"1: .asciz \"" INSTANCE_NOTE_NAME "\"\n"
	"2: .balign 4\n"
	".popsection");
/* clang-format on */

#define START_FROM(name, table)                                                   \
	__attribute__((used, section(table))) static instance_constructor *name = \
		fallow_instance_start

/* glibc calls the first before any library's constructor. musl calls only the second. */
START_FROM(before_libraries, ".preinit_array");
START_FROM(before_program, ".init_array.00000");
