// SPDX-License-Identifier: MIT
/*
 * Random operations on the structures of uffd/, against simple models and their check functions.
 * SELFTEST_SEED and SELFTEST_STEPS choose another run, or a longer one.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/kernel/inject.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/model.h"
#include "selftests/pager/support/pace.h"
#include "uffd/follow.h"
#include "uffd/lazy.h"
#include "uffd/mover.h"
#include "uffd/node_worker.h"

#define CHUNK (64 * KIB)
#define UNITS 8

static struct span map_units(size_t count, int protection)
{
	char *mapping = mmap(NULL, (count + 1) * geometry_unit(), protection,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, mapping);
	return (struct span){ address_up(mapping, geometry_unit()), count * geometry_unit() };
}

static struct span choose_part(struct span whole, size_t granule)
{
	const size_t count = whole.size / granule, first = model_choose(count);

	return (struct span){ whole.start + first * granule,
			      (1 + model_choose(size_min(count - first, 3))) * granule };
}

/* With no userfaultfd, a range that is free gets as far as the kernel's EBADF. */
TEST(range_with_an_owner_cannot_be_registered)
{
	const struct span whole = { (char *)GIB, 256 * MIB };
	struct owned_range *entries[64] = { 0 };
	struct span spans[64];

	for (size_t steps = model_begin(5000); steps--;) {
		const struct span wanted = choose_part(whole, MIB);
		const size_t slot = model_choose(ARRAY_SIZE(entries));
		bool is_free = true;
		size_t count = 0;

		if (entries[slot])
			owners_remove(entries[slot]);
		spans[slot] = choose_part(whole, MIB);
		entries[slot] = model_choose(2) ? owners_add(OWNER_PAGER, spans[slot], NULL) : NULL;
		for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
			count += entries[i] != NULL;
			is_free &= !entries[i] || !span_overlaps(spans[i], wanted);
		}
		ASSERT_EQ(count, owners_check());
		ASSERT_EQ(is_free ? -EBADF : -EAGAIN,
			  owners_register_if_free(&(struct uffd){ .fd = -1 }, wanted));
	}
}

TEST(interleaved_streams_each_double_their_window)
{
	const size_t page = geometry_page();
	struct read_ahead ahead = { .bounds = { page, 0, 200, 2 * MIB, 32 * page,
						READ_AHEAD_STREAMS_MAX } };
	struct span windows[READ_AHEAD_STREAMS_MAX] = { 0 };

	for (size_t steps = model_begin(2000); steps--;) {
		const size_t index = model_choose(ARRAY_SIZE(windows));
		struct span *window = &windows[index];
		char *const fault = window->size ? span_end(*window) : (char *)((index + 1) << 40);
		struct read_ahead_stream *stream = read_ahead_open(&ahead, fault, 0);
		size_t taken = 0;

		*window = (struct span){ fault, size_clamp(2 * window->size, page, 2 * MIB) };
		while (read_ahead_pending(&ahead)) {
			taken += read_ahead_take(stream, CHUNK).size;
			read_ahead_check(&ahead);
		}
		ASSERT_EQ(window->size, taken);
	}
}

TEST(mailbox_keeps_order_and_never_loses_a_forget)
{
	static struct mailbox mailbox = { .lock = LOCK_INITIALIZER(RANK_PAGER_MAILBOX) };
	size_t posted = 0, taken = 0;
	bool owes_forget = false;

	for (size_t steps = model_begin(20000); steps--;) {
		struct request request = { model_choose(2) ? REQUEST_FORGET : REQUEST_PREFAULT,
					   .span.size = posted };

		/* It fills and drains in turn. */
		if (model_choose(4) < (steps / 1000 % 2 ? 3 : 1)) {
			const bool fits = !owes_forget && posted - taken < MAILBOX_CAPACITY;

			ASSERT_EQ(fits, mailbox_post(&mailbox, &request));
			posted += fits;
			owes_forget |= !fits && request.kind == REQUEST_FORGET;
		} else if (taken < posted) {
			ASSERT_TRUE(mailbox_take(&mailbox, &request));
			ASSERT_EQ(taken++, request.span.size);
		} else {
			ASSERT_EQ(owes_forget, mailbox_take(&mailbox, &request));
			owes_forget = false;
		}
		lock_acquire(&mailbox.lock);
		mailbox_check(&mailbox);
		lock_release(&mailbox.lock);
	}
}

/* The test's thread stands in for a node worker. The model is the first byte of each unit. */
TEST_WITH(fills_and_faults_change_no_byte, .env = { "FALLOW_PAGER=thread" },
	  .before_exec = modes_before_exec)
{
	static struct fill_queue queue;
	const struct span whole = map_units(UNITS, PROT_READ | PROT_WRITE);
	char model[UNITS] = { 0 };

	pace_start();
	fill_init(&queue, TARGET_ANYWHERE);
	if (modes_faults_permitted())
		ASSERT_EQ(0, zeros_start(&queue.zeros, true));
	for (size_t steps = model_begin(400); steps--;) {
		const struct span part = choose_part(whole, geometry_unit());
		char *const byte = &model[(size_t)(part.start - whole.start) / geometry_unit()];

		switch (model_choose(6)) {
		case 0:
			fill_add(&queue, &(struct request){ REQUEST_FILL, part, TARGET_ANYWHERE, -1,
							    .made_at = clock_now() });
			break;
		case 1:
			fill_forget(&queue, part);
			break;
		case 2:
			fill_step(&queue);
			break;
		case 3:
			ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTNEED));
			memset(byte, 0, part.size / geometry_unit());
			break;
		case 4:
			ASSERT_EQ(0, faults_wake(&queue.zeros.faults));
			break;
		default:
			ASSERT_EQ(*byte, *part.start);
			*part.start = *byte = (char)model_choose(100);
		}
		fill_check(&queue);
	}
	fill_finish(&queue);
	EXPECT_EQ(0, owners_check());
}

TEST(zeros_stop_though_mprotect_is_refused)
{
	static struct zeros zeros;

	if (!modes_faults_permitted())
		SKIP("this user may not handle kernel faults");
	ASSERT_EQ(0, zeros_start(&zeros, false));
	filter_call(SYS_mprotect, FILTER_REFUSE(EPERM), 0);
	zeros_stop(&zeros);
	EXPECT_FALSE(zeros.is_serving);
}

TEST(followed_blocks_stay_consistent)
{
	const struct span whole = map_units(UNITS, PROT_READ | PROT_WRITE);

	fill_init(&node_worker_default_queue, TARGET_ANYWHERE);
	follow_init(false);
	for (size_t steps = model_begin(200); steps--;) {
		const struct span part = choose_part(whole, geometry_unit());

		if (model_choose(2)) {
			follow_add(&(struct request){ REQUEST_FOLLOW, part, TARGET_ANYWHERE,
						      .written_before = 0 });
		} else if (model_choose(2)) {
			memset(part.start, 1, model_choose(geometry_unit()));
		} else {
			follow_forget(part);
			ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTNEED));
		}
		follow_step();
		follow_check();
	}
	follow_forget(whole);
	EXPECT_EQ(NEVER, follow_step());
}

/* The test's thread is both the host and the pager. The model is the first byte of each unit. */
TEST(recycling_moves_units_in_order)
{
	const size_t unit = geometry_unit();
	const struct span from = map_units(UNITS, PROT_READ | PROT_WRITE);
	const struct span to = map_units(UNITS, PROT_READ | PROT_WRITE);
	/* A mover that the kernel refuses must move nothing. */
	const bool is_open = !mover_open(false);

	for (size_t steps = model_begin(50); steps--;) {
		struct recycling recycling = { .to = { to.start, 0 } };
		char model[UNITS] = { 0 };

		for (char *at = from.start; at < span_end(from); at += unit) {
			if (recycling.count && model_choose(2))
				continue;
			*at = model[recycling.count] = (char)(1 + model_choose(100));
			recycling.from[recycling.count++] = (struct span){ at, unit };
			recycling.to.size += unit;
		}
		mover_offer(&recycling);
		mover_check();
		mover_recycle();
		mover_check();
		ASSERT_EQ(is_open ? recycling.to.size : 0, recycling.moved);
		for (size_t i = 0; i < recycling.count; i++) {
			ASSERT_EQ(is_open ? model[i] : 0, to.start[i * unit]);
			ASSERT_EQ(is_open ? 0 : model[i], *recycling.from[i].start);
		}
		ASSERT_EQ(0, madvise(to.start, to.size, MADV_DONTNEED));
		ASSERT_EQ(0, madvise(from.start, from.size, MADV_DONTNEED));
	}
	mover_close();
	EXPECT_EQ(0, owners_check());
}

static int numbered_open(struct lazy_range *range HARNESS_UNUSED)
{
	return 0;
}

static void numbered_close(struct lazy_range *range HARNESS_UNUSED)
{
}

/* Each chunk starts with its number. This runs on the range's thread, and so may check its state. */
static int numbered_read(struct lazy_range *range, struct span chunks, size_t horizon,
			 char *staging)
{
	const size_t first = (size_t)(chunks.start - range->span.start) / CHUNK;

	lazy_check(range);
	faults_check(&range->faults);
	for (size_t i = 0; i < chunks.size / CHUNK; i++)
		memcpy(staging + i * CHUNK, &(size_t){ first + i }, sizeof(size_t));
	return horizon >= first + chunks.size / CHUNK && horizon <= range->span.size / CHUNK ?
		       0 :
		       -ERANGE;
}

TEST_WITH(lazy_range_has_its_bytes_whatever_the_order, .env = { "FALLOW_PAGER=uffd" },
	  .before_exec = modes_before_exec)
{
	static const struct lazy_reader reader = { CHUNK, numbered_open, numbered_close,
						   numbered_read };
	static _Atomic bool supplied[512];
	static struct lazy_range range = { .reader = &reader, .supplied = supplied };
	size_t next = 0;

	range.span = map_units(ARRAY_SIZE(supplied) * CHUNK / geometry_unit(), PROT_NONE);
	range.target = TARGET_ANYWHERE;
	ASSERT_EQ(0, guarded_fd_adopt(&range.file, open("/dev/null", O_RDONLY)));
	ASSERT_EQ(NULL, lazy_add(&range));
	fallow_inject(INJECT_UFFD_READ, 7, ENOMEM);
	fallow_inject(INJECT_UFFD_WAKE, 5, ENOMEM);
	for (size_t steps = model_begin(2000); steps--;) {
		const size_t index =
			(model_choose(8) ? next++ : model_choose(ARRAY_SIZE(supplied))) %
			ARRAY_SIZE(supplied);
		char *const chunk = range.span.start + index * CHUNK;

		if (!model_choose(16))
			ASSERT_EQ(0, madvise(chunk, geometry_page(), MADV_DONTNEED));
		if (!model_choose(16))
			ASSERT_EQ(0, faults_wake(&range.faults));
		ASSERT_EQ(index, *(volatile size_t *)(void *)chunk);
	}
	EXPECT_EQ(1, owners_check());
	EXPECT_TRUE(lazy_remove(&range));
	EXPECT_EQ(0, owners_check());
}

TEST_WITH(check_finds_a_range_that_one_service_owns_twice, FOUND_IN("uffd/owners.c"))
{
	static struct fault_service faults;

	owners_add(OWNER_ZEROS, (struct span){ (char *)GIB, 2 * MIB }, &faults);
	owners_add(OWNER_ZEROS, (struct span){ (char *)(GIB + MIB), MIB }, &faults);
	owners_check();
}

TEST_WITH(check_finds_a_stream_outside_its_window, FOUND_IN("uffd/read_ahead.c"))
{
	struct read_ahead ahead = { .bounds = { .granule = CHUNK, .most = MIB, .streams = 1 } };

	read_ahead_open(&ahead, (char *)GIB, 0)->next += 2 * CHUNK;
	read_ahead_check(&ahead);
}

TEST_WITH(check_finds_a_service_without_a_wake_page, FOUND_IN("uffd/faults.c"))
{
	faults_check(&(struct fault_service){ 0 });
}

TEST_WITH(check_finds_an_overfull_mailbox, FOUND_IN("uffd/mailbox.c"))
{
	static struct mailbox mailbox = { .lock = LOCK_INITIALIZER(RANK_PAGER_MAILBOX),
					  .posted = MAILBOX_CAPACITY + 1 };

	lock_acquire(&mailbox.lock);
	mailbox_check(&mailbox);
}

TEST_WITH(check_finds_an_attached_range_that_is_in_no_queue, FOUND_IN("uffd/fill.c"))
{
	static struct fill_queue queue;

	fill_init(&queue, TARGET_ANYWHERE);
	owners_add(OWNER_ZEROS, (struct span){ (char *)GIB, geometry_unit() }, &queue.zeros.faults);
	fill_check(&queue);
}

TEST_WITH(check_finds_a_huge_page_in_a_closed_buffer, FOUND_IN("uffd/staging.c"))
{
	staging_check(&(struct staging){ .has_huge_page = true });
}

TEST_WITH(check_finds_a_load_that_was_never_set_up, FOUND_IN("uffd/load.c"))
{
	load_check(&(struct load){ 0 });
}

TEST_WITH(check_finds_a_probe_between_units, FOUND_IN("uffd/follow.c"))
{
	follow_add(&(struct request){ .kind = REQUEST_FOLLOW,
				      .span = { (char *)(GIB + CHUNK), GIB } });
	follow_check();
}

TEST_WITH(check_finds_a_window_outside_its_range, FOUND_IN("uffd/lazy.c"))
{
	static struct lazy_range range = { .span = { (char *)GIB, MIB } };

	range.faults.read_ahead.streams[0].window = (struct span){ (char *)GIB, 2 * MIB };
	lazy_check(&range);
}

TEST_WITH(check_finds_a_recycling_without_its_pages, FOUND_IN("uffd/mover.c"))
{
	static struct recycling recycling = { .to = { (char *)GIB, MIB } };

	mover_offer(&recycling);
	mover_check();
}

TEST_WITH(check_finds_workers_that_are_not_of_the_mode, FOUND_IN("uffd/node_worker.c"))
{
	node_worker_check(FALLOW_PAGER_FAULTS);
}

TEST_HARNESS_MAIN
