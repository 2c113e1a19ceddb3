/* SPDX-License-Identifier: MIT */
/* A service with a leak to be found. It answers made-up requests until it is stopped. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CACHED 20000

struct session {
	char *token;
	char *reply;
};

static char *cache[CACHED];

static char *make_text(size_t size)
{
	char *text = malloc(size);

	if (!text)
		abort();
	return memset(text, 'x', size);
}

/* It is large, but it does not grow. */
static void fill_cache(void)
{
	for (size_t i = 0; i < CACHED; i++)
		cache[i] = make_text(4000);
}

static struct session open_session(void)
{
	return (struct session){ .token = make_text(1500) };
}

static void answer(struct session *session)
{
	session->reply = make_text(30000);
}

static void close_session(struct session *session)
{
	free(session->reply);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the leak is meant */
static void serve(void)
{
	struct session session = open_session();

	answer(&session);
	close_session(&session);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(void)
{
	fill_cache();
	for (size_t request = 0;; request++) {
		serve();
		if (request % 100 == 0)
			usleep(10000);
	}
}
