/* SPDX-License-Identifier: MIT */
/* Spends its time in a named block of code, in the mode that it is given; or has a child do so. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <fallow/code.h>

#include "selftests/code/support/emit.h"

int main(int count, char **arguments)
{
	const struct fallow_code_options options = {
		.size = sizeof(options),
		.mode = count > 1 ? (enum fallow_code_mode)strtol(arguments[1], NULL, 10) : 0,
	};
	struct fallow_error error;
	struct fallow_code_space *space = fallow_code_space_create(&options, &error);
	const struct fallow_code *code = NULL;
	char bytes[EMIT_SIZE] = { 0 };

	/* The child's code is at an address that the parent's file says nothing of. */
	if (count > 2 && fork())
		return wait(NULL) < 0 || printf("%d\n", getpid()) < 0;
	emit_spinner(bytes);
	if (space)
		code = fallow_code_install(space, bytes, sizeof(bytes), "lisp::count-down", &error);
	if (!code) {
		(void)fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	while (clock() < CLOCKS_PER_SEC / 10)
		emit_run(code->start, 1000000);
	return printf("%d\n", getpid()) < 0;
}
