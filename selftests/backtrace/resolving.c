/* SPDX-License-Identifier: MIT */
/* Names and lines are found only when asked for, and a redefined method gives no wrong line. */
#include "selftests/backtrace/support/stack.h"

struct method {
	const char *name;
	size_t version;
	size_t first_line;
};

static struct questions {
	size_t names;
	size_t lines;
} asked;

static const char *name_of(const struct fallow_backtrace_frame *frame, void *data)
{
	((struct questions *)data)->names++;
	return ((const struct method *)frame->method)->name;
}

static size_t version_of(const struct fallow_backtrace_frame *frame, void *data)
{
	(void)data;
	return ((const struct method *)frame->method)->version;
}

static size_t line_of(const struct fallow_backtrace_frame *frame, void *data)
{
	((struct questions *)data)->lines++;
	return ((const struct method *)frame->method)->first_line + frame->position;
}

FIXTURE(frames)
{
	struct fallow_backtrace_resolver resolver;
};

FIXTURE_SETUP(frames)
{
	STACK_OPEN(0);
	self->resolver = (struct fallow_backtrace_resolver){ sizeof(self->resolver), &asked,
							     name_of, version_of, line_of };
}

/* Each frame's position is its index. Those in @hidden, a bit for each, are hidden. */
static struct fallow_backtrace *capture(const struct method *methods, uint32_t count, size_t cap,
					uint64_t hidden)
{
	struct fallow_backtrace_builder builder;

	fallow_backtrace_begin(&builder, world.thread, NULL, cap);
	for (uint32_t i = 0; i < count; i++) {
		fallow_backtrace_push(&builder, (uintptr_t)&methods[i], i, methods[i].version, 0);
		if (hidden >> i & 1)
			fallow_backtrace_hide(&builder);
	}
	return fallow_backtrace_end(&builder);
}

static struct fallow_backtrace_place resolve(const struct fallow_backtrace *trace, size_t index,
					     const struct fallow_backtrace_resolver *resolver)
{
	struct fallow_backtrace_frame frame;
	struct fallow_backtrace_place place;

	ASSERT_TRUE(fallow_backtrace_read(trace, index, &frame));
	ASSERT_EQ(0, fallow_backtrace_resolve(&frame, resolver, &place));
	return place;
}

static const char *print(const struct fallow_backtrace *trace,
			 const struct fallow_backtrace_resolver *resolver)
{
	static char text[512];
	FILE *stream = fmemopen(text, sizeof(text), "w");

	ASSERT_NE(NULL, stream);
	text[0] = 0;
	EXPECT_EQ(0, fallow_backtrace_print(trace, resolver, stream));
	ASSERT_EQ(0, fclose(stream));
	return text;
}

TEST_F(frames, only_the_one_asked_for_is_resolved_and_only_then)
{
	struct method methods[] = { { "inner", 0, 10 }, { NULL, 3, 0 } };
	const struct fallow_backtrace *trace = capture(methods, 2, SIZE_MAX, 0);
	struct fallow_backtrace_place place;

	methods[1] = (struct method){ "loaded late", 3, 20 };
	place = resolve(trace, 1, &self->resolver);
	EXPECT_STREQ("loaded late", place.name);
	EXPECT_EQ(21, place.line);
	EXPECT_FALSE(place.redefined);
	EXPECT_EQ(1, asked.names);
	EXPECT_EQ(1, asked.lines);
}

TEST_F(frames, redefined_method_keeps_its_name_and_has_no_line)
{
	struct method method = { "patched", 4, 10 };
	const struct fallow_backtrace *trace = capture(&method, 1, SIZE_MAX, 0);
	struct fallow_backtrace_place place;

	method.version++;
	place = resolve(trace, 0, &self->resolver);
	EXPECT_STREQ("patched", place.name);
	EXPECT_EQ(0, place.line);
	EXPECT_TRUE(place.redefined);
	EXPECT_EQ(0, asked.lines);
}

TEST_F(frames, versions_saturate_and_never_wrap)
{
	static const struct {
		size_t then, kept, now;
		bool redefined;
	} cases[] = {
		{ 65534, 65534, 65534, false },	     { 65534, 65534, 65535, true },
		{ 65535, 65535, 65535, true },	     { 65536, 65535, 0, true },
		{ 70000, 65535, 70001, true },	     { 1, 1, 65537, true },
		{ SIZE_MAX, 65535, SIZE_MAX, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct method method = { "busy", cases[i].then, 10 };
		const struct fallow_backtrace *trace = capture(&method, 1, SIZE_MAX, 0);
		struct fallow_backtrace_frame frame;

		method.version = cases[i].now;
		ASSERT_TRUE(fallow_backtrace_read(trace, 0, &frame));
		EXPECT_EQ(cases[i].kept, frame.version);
		EXPECT_EQ(cases[i].redefined, resolve(trace, 0, &self->resolver).redefined);
		EXPECT_EQ(cases[i].redefined ? 0 : 10, resolve(trace, 0, &self->resolver).line);
	}
}

TEST_F(frames, resolver_needs_only_names)
{
	const struct method method = { "fixed", SIZE_MAX, 10 };
	const struct fallow_backtrace *trace = capture(&method, 1, SIZE_MAX, 0);

	self->resolver.version = NULL;
	EXPECT_STREQ("\tat fixed, line 10\n", print(trace, &self->resolver));
	self->resolver.line = NULL;
	EXPECT_STREQ("\tat fixed\n", print(trace, &self->resolver));
	self->resolver.name = NULL;
	EXPECT_EQ(-EINVAL, fallow_backtrace_print(trace, &self->resolver, stdout));
	EXPECT_EQ(-EINVAL, fallow_backtrace_print(trace, NULL, stdout));
}

TEST_F(frames, printing_leaves_out_the_hidden_and_owns_up_to_the_rest)
{
	const uint64_t shown = 1 | UINT64_C(7) << 31;
	struct method methods[40] = { [0] = { "inner", 0, 10 },
				      [31] = { "patched", 0, 10 },
				      [32] = { NULL, 0, 10 },
				      [33] = { "outer", 0, 100 } };
	const struct fallow_backtrace *trace = capture(methods, 40, 34, ~shown);

	methods[31].version++;
	EXPECT_STREQ("\tat inner, line 10\n"
		     "\tat patched (redefined since)\n"
		     "\tat (unknown), line 42\n"
		     "\tat outer, line 133\n"
		     "\t(further frames left out)\n",
		     print(trace, &self->resolver));
	EXPECT_EQ(4, asked.names);
	EXPECT_STREQ("", print(NULL, &self->resolver));
}

TEST_F(frames, failed_write_is_reported)
{
	const struct method method = { "inner", 0, 10 };
	FILE *stream = fopen("/dev/full", "we");

	ASSERT_NE(NULL, stream);
	ASSERT_EQ(0, setvbuf(stream, NULL, _IONBF, 0));
	EXPECT_EQ(-ENOSPC,
		  fallow_backtrace_print(capture(&method, 1, 1, 0), &self->resolver, stream));
	EXPECT_EQ(-ENOSPC,
		  fallow_backtrace_print(capture(&method, 1, 0, 0), &self->resolver, stream));
	(void)fclose(stream);
}

TEST_HARNESS_MAIN
