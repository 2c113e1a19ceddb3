/* SPDX-License-Identifier: MIT */
/* One-line messages on the host's stderr, and assertions. Nothing here allocates. */
#ifndef FALLOW_BASE_MESSAGE_H
#define FALLOW_BASE_MESSAGE_H

#include "base/compiler.h"

COLD void message_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
COLD _Noreturn void message_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * For a thread that supplies pages, and so must not wait for one. It joins its arguments, up to a
 * NULL, because printf() reads memory from malloc. It also skips the host's handler for SIGABRT.
 */
COLD _Noreturn void message_abort_plainly(const char *first, ...) __attribute__((sentinel));

/* Describes a negative errno. */
const char *message_error(int error);

#define MESSAGE_AT(line) " is false at " __FILE__ ":" STRINGIFY(line)

/* For the check functions, in every build. */
#define REQUIRE(condition)   \
	(likely(condition) ? \
		 (void)0 :   \
		 message_abort("heap corruption: %s", #condition MESSAGE_AT(__LINE__)))

/* Evaluated only in the checked build. Any thread may assert, even one that supplies pages. */
#define ASSERT(condition)                                                                    \
	(!FALLOW_CHECKED || likely(condition) ?                                              \
		 (void)0 :                                                                   \
		 message_abort_plainly("assertion failed: " #condition MESSAGE_AT(__LINE__), \
				       NULL))

#endif
