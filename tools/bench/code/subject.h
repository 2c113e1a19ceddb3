/* SPDX-License-Identifier: MIT */
/* What the code benchmark asks of a subject. */
#ifndef BENCH_CODE_SUBJECT_H
#define BENCH_CODE_SUBJECT_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FUNCTION_SIZE 256

struct function {
	unsigned char bytes[FUNCTION_SIZE];
	const void *start;
	void *handle; /* the subject's own */
};

/* @variant is what follows the subject's name. */
void subject_open(const char *variant);

/* Makes the functions runnable by every thread, and sets their starts. */
void subject_install(struct function *functions, size_t count);
void subject_free(const struct function *function);

/* For the peers: what Fallow does after each scope. */
void subject_synchronise_cores(void);

#ifdef __cplusplus
}
#endif

#endif
