/* SPDX-License-Identifier: MIT */
/* Stops a dynamic program that hides its malloc, since the C library would go on using its own. */
#include "base/loader/exports.h"
#include "base/message.h"

__attribute__((constructor)) static void exported_check(void)
{
	const struct link_map *program = port_first_object(), *libc = exports_libc();

	if (program && libc && libc != program && !exports_find(program, "malloc"))
		message_abort(
			"the program does not export malloc: link it without --exclude-libs, or a version script that hides the name");
}
