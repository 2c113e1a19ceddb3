/* SPDX-License-Identifier: MIT */
/*
 * A process that runs another program leaves its profile behind. From outside that looks just like a kill, so these
 * wrappers say so in the mirror. The C library's functions do not call each other through their symbols.
 */
#include <stdarg.h>
#include <unistd.h>

#include "preload/rebind.h"
#include "preload/wrapper.h"
#include "profile/mirror.h"

REBIND_WRAPPERS("execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe",
		"fexecve");

#define WRAP_EXEC(function, ...)                                \
	static struct wrapper wrapper = { .name = #function };  \
	int result;                                             \
                                                                \
	mirror_retire();                                        \
	result = WRAPPER_NEXT(function, &wrapper)(__VA_ARGS__); \
	mirror_recall();                                        \
	return result

static int exec_path(const char *path, char *const arguments[], char *const environment[])
{
	WRAP_EXEC(execve, path, arguments, environment);
}

static int exec_path_here(const char *path, char *const arguments[])
{
	WRAP_EXEC(execv, path, arguments);
}

static int exec_search_here(const char *file, char *const arguments[])
{
	WRAP_EXEC(execvp, file, arguments);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	return exec_path(path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return exec_path_here(path, arguments);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
	return exec_search_here(file, arguments);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	WRAP_EXEC(execvpe, file, arguments, environment);
}

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
	WRAP_EXEC(fexecve, file, arguments, environment);
}

EXPORT int execveat(int directory, const char *path, char *const arguments[],
		    char *const environment[], int flags)
{
	WRAP_EXEC(execveat, directory, path, arguments, environment, flags);
}

enum exec_list {
	EXEC_PATH,
	EXEC_PATH_AND_ENVIRONMENT,
	EXEC_SEARCH,
};

/* With the NULL at its end. */
static size_t exec_count(const char *first, va_list rest)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, rest);
	for (const char *argument = first; argument; argument = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

/* The array is on the stack, since this may be the child of vfork() or a signal handler. */
static int exec_list(enum exec_list kind, const char *path, const char *first, va_list rest)
{
	const size_t count = exec_count(first, rest);
	char **arguments = __builtin_alloca(count * sizeof(*arguments));

	arguments[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	if (kind == EXEC_PATH_AND_ENVIRONMENT)
		return exec_path(path, arguments, va_arg(rest, char *const *));
	return (kind == EXEC_SEARCH ? exec_search_here : exec_path_here)(path, arguments);
}

#define WRAP_EXEC_LIST(function, kind)                                \
	EXPORT int function(const char *path, const char *first, ...) \
	{                                                             \
		va_list rest;                                         \
		int result;                                           \
                                                                      \
		va_start(rest, first);                                \
		result = exec_list(kind, path, first, rest);          \
		va_end(rest);                                         \
		return result;                                        \
	}

WRAP_EXEC_LIST(execl, EXEC_PATH)
WRAP_EXEC_LIST(execle, EXEC_PATH_AND_ENVIRONMENT)
WRAP_EXEC_LIST(execlp, EXEC_SEARCH)
