/* SPDX-License-Identifier: MIT */
/* Runs an instance's constructors and destructors, which tables.ld has collected. */
#include "base/instance/instance.h"

#include <unistd.h>

#include "base/loader/exports.h"
#include "base/port/port.h"

typedef void instance_destructor(void);

/* A NULL follows the constructors, and this one precedes the destructors. */
__attribute__((used, section(".instance_null"))) static instance_destructor *no_destructor;

#pragma GCC visibility push(hidden)
extern instance_constructor *const instance_constructors[];
extern instance_destructor *const instance_destructors_end[];
#pragma GCC visibility pop

bool fallow_instance_is_running;

/*
 * Fallow starts before every other library, so that its fork handlers take their locks last. But some of
 * its constructors need environ or dlopen(), and those need the C library's constructors. These only
 * record main()'s arguments, and come to no harm when the loader runs them again.
 */
static void instance_start_libc(int count, char **arguments, char **environment)
{
	const struct span table = exports_constructors(exports_libc());

	for (size_t i = 0; i < table.size / sizeof(void *); i++)
		((instance_constructor **)(void *)table.start)[i](count, arguments, environment);
}

void fallow_instance_start(int count, char **arguments, char **environment)
{
	if (fallow_instance_is_running)
		return;
	fallow_instance_is_running = true;
	if (!PORT_IS_GLIBC)
		environment = environ;
	else if (!environ && environment)
		instance_start_libc(count, arguments, environment);
	for (instance_constructor *const *each = instance_constructors; *each; each++)
		(*each)(count, arguments, environment);
}

static void instance_run_destructors(UNUSED int status, UNUSED void *unused)
{
	instance_destructor *const *each = instance_destructors_end;

	/* Or the compiler would take this for a read before the start of an array. */
	__asm__("" : "+r"(each));
	while (*--each)
		(*each)();
}

/* A preload's destructor runs early, and what other libraries' destructors free is no leak. */
__attribute__((destructor(101))) static void instance_finish(void)
{
	if (fallow_instance_is_running)
		port_call_last(instance_run_destructors);
}
