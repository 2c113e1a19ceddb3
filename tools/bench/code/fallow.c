/* SPDX-License-Identifier: MIT */
/* Fallow's code space, in the mode that the variant names. */
#include <string.h>

#include <fallow/code.h>

#include "tools/bench/code/subject.h"
#include "tools/bench/support/workload.h"

static struct fallow_code_space *space;
static struct fallow_error error;

void subject_open(const char *variant)
{
	struct fallow_code_options options = { .size = sizeof(options) };

	if (strcmp(variant, "dual") == 0)
		options.mode = FALLOW_CODE_DUAL;
	else if (strcmp(variant, "mprotect") == 0 || strcmp(variant, "copy") == 0)
		options.mode = FALLOW_CODE_MPROTECT;
	space = fallow_code_space_create(&options, &error);
	if (!space)
		workload_fail("%s", error.message);
}

void subject_install(struct function *functions, size_t count)
{
	struct fallow_code_scope *scope = fallow_code_begin(space, 0, &error);

	for (size_t i = 0; scope && i < count; i++) {
		struct fallow_code *code = fallow_code_reserve(scope, FUNCTION_SIZE, NULL, &error);

		if (!code)
			workload_fail("%s", error.message);
		memcpy(fallow_code_writable(scope, code), functions[i].bytes, FUNCTION_SIZE);
		functions[i].start = code->start;
		functions[i].handle = code;
	}
	if (!scope || fallow_code_end(scope, &error))
		workload_fail("%s", error.message);
}

void subject_free(const struct function *function)
{
	fallow_code_free(function->handle);
}
