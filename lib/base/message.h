/* SPDX-License-Identifier: MIT */
/* One-line messages on the host's stderr, and assertions. Nothing here allocates. */
#ifndef FALLOW_BASE_MESSAGE_H
#define FALLOW_BASE_MESSAGE_H

#include "base/compiler.h"

COLD void message_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
COLD _Noreturn void message_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * For a thread that supplies pages. It joins texts, up to a NULL, since printf() reads memory from malloc.
 * The host's handler for SIGABRT does not run either: it might wait for a page.
 */
COLD _Noreturn void message_abort_plainly(const char *first, ...) __attribute__((sentinel));

/* Describes a negative errno. */
const char *message_error(int error);

/* For the check functions, in every build. */
#define REQUIRE(condition)                                                                      \
	(likely(condition) ? (void)0 :                                                          \
			     message_abort("heap corruption: %s is false at %s:%d", #condition, \
					   __FILE__, __LINE__))

/* Evaluated only in the checked build. */
#define ASSERT(condition) (FALLOW_CHECKED ? REQUIRE(condition) : (void)0)

#endif
