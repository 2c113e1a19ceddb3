/* SPDX-License-Identifier: MIT */
/*
 * A process that runs another program discards its profile. From outside that looks just like a kill, so these
 * wrappers say so in the mirror. The C library's functions do not call each other through their symbols.
 */
#include <stdarg.h>
#include <unistd.h>

#include "preload/rebind.h"
#include "preload/wrapper.h"
#include "profile/mirror.h"

REBIND_WRAPPERS("execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe",
		"fexecve");

#define CALL_NEXT(function, wrapper, ...)                                \
	const bool has_retired = fallow_mirror_begin_exec();             \
	const int result = WRAPPER_NEXT(function, wrapper)(__VA_ARGS__); \
                                                                         \
	fallow_mirror_end_exec(has_retired);                             \
	return result

#define WRAP_EXEC(function, ...)                               \
	static struct wrapper wrapper = { .name = #function }; \
	CALL_NEXT(function, &wrapper, __VA_ARGS__)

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

/* A list of up to this many words goes on as a list, since the next definition may be another preload's. */
#define LIST_WORDS 32
#define FOUR(words) (words)[0], (words)[1], (words)[2], (words)[3]
#define SIXTEEN(words) FOUR(words), FOUR((words) + 4), FOUR((words) + 8), FOUR((words) + 12)

enum exec_list {
	EXEC_PATH,
	EXEC_PATH_AND_ENVIRONMENT,
	EXEC_SEARCH,
};

/* The arguments, with the NULL after them. As in the C library, the first is not taken for that. */
static size_t exec_count(va_list rest)
{
	size_t count = 2;
	va_list copy;

	va_copy(copy, rest);
	while (va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

static int exec_short_list(struct wrapper *wrapper, const char *path, char *const words[LIST_WORDS])
{
	CALL_NEXT(execl, wrapper, path, SIXTEEN(words), SIXTEEN(words + 16), NULL);
}

/* The array is on the stack, since this may be the child of vfork() or a signal handler. */
static int exec_list(enum exec_list kind, struct wrapper *wrapper, const char *path,
		     const char *first, va_list rest)
{
	const size_t count = exec_count(rest) + (kind == EXEC_PATH_AND_ENVIRONMENT),
		     room = size_max(count, LIST_WORDS);
	char **words = __builtin_alloca(room * sizeof(*words));

	words[0] = (char *)first;
	for (size_t i = 1; i < room; i++)
		words[i] = i < count ? va_arg(rest, char *) : NULL;
	if (count <= LIST_WORDS)
		return exec_short_list(wrapper, path, words);
	if (kind == EXEC_PATH_AND_ENVIRONMENT)
		return exec_path(path, words, (char *const *)(void *)words[count - 1]);
	return (kind == EXEC_SEARCH ? exec_search_here : exec_path_here)(path, words);
}

#define WRAP_EXEC_LIST(function, kind)                                 \
	EXPORT int function(const char *path, const char *first, ...)  \
	{                                                              \
		static struct wrapper wrapper = { .name = #function }; \
		va_list rest;                                          \
		int result;                                            \
                                                                       \
		va_start(rest, first);                                 \
		result = exec_list(kind, &wrapper, path, first, rest); \
		va_end(rest);                                          \
		return result;                                         \
	}

WRAP_EXEC_LIST(execl, EXEC_PATH)
WRAP_EXEC_LIST(execle, EXEC_PATH_AND_ENVIRONMENT)
WRAP_EXEC_LIST(execlp, EXEC_SEARCH)
