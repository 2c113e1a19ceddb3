/* SPDX-License-Identifier: MIT */
/* A file that is not right is refused with the cause, or stops the process: it never gives wrong data. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "selftests/snapshot/support/files.h"
#include "selftests/snapshot/support/forge.h"
#include "selftests/snapshot/support/sample.h"

static struct span good;

FIXTURE(damaged){};

FIXTURE_SETUP(damaged)
{
	files_save_list();
	good = files_read(PATH);
	WORLD_OPEN();
}

static void expect_refusal(const char *path, int code, const char *message)
{
	EXPECT_NULL(TRY_OPEN(path));
	EXPECT_EQ(code, error.code);
	EXPECT_MATCH(message, error.message);
}

static void expect_refusal_of(struct span bytes, int code, const char *message)
{
	files_write(PATH, bytes);
	expect_refusal(PATH, code, message);
}

TEST_F(damaged, foreign_truncated_and_newer_files_are_refused_at_open)
{
	expect_refusal("absent", ENOENT, "absent: No such file or directory");
	expect_refusal(".", EBADMSG, ".: it is not a regular file");
	ASSERT_EQ(0, mkfifo("pipe", 0600));
	expect_refusal("pipe", EBADMSG, "pipe: it is not a regular file");
	expect_refusal_of((struct span){ good.start, 0 }, EBADMSG, PATH ": it is empty");
	expect_refusal_of((struct span){ (char *)"(define x 1)\n", 13 }, EBADMSG,
			  "*not a snapshot");
	expect_refusal_of((struct span){ good.start, 50 }, EBADMSG,
			  "*truncated, inside its header");
	expect_refusal_of((struct span){ good.start, good.size - 1 }, EBADMSG,
			  "*truncated: it has *");
	good.start[good.size] = '\n';
	expect_refusal_of((struct span){ good.start, good.size + 1 }, EBADMSG, "*too long*");
	good.start[8] = 3;
	expect_refusal_of(good, EPROTO, "*version 3, and this library reads up to version 2");
}

TEST_F(damaged, counts_past_the_limits_are_refused_before_anything_is_sized_by_them)
{
	for (size_t at = 80; at < 96; at += 4) {
		good.start[at + 3] ^= 0x40;
		forge_checksums((uint8_t *)good.start, good.size);
		expect_refusal_of(good, EBADMSG, "*past the format's limits");
		good.start[at + 3] ^= 0x40;
	}
}

TEST_F(damaged, file_for_another_program_is_refused_with_what_differs)
{
	struct sample sample;

	world.node = WORLD_CLASS(.name = "node", .fixed_size = sizeof(struct node));
	expect_refusal(PATH, EINVAL, PATH ": class node had another layout when it was saved");
	world.node = WORLD_CLASS(.name = "renamed", .fixed_size = sizeof(struct node));
	expect_refusal(PATH, EINVAL, PATH ": class node was not given");

	sample_begin(&sample);
	ASSERT_EQ(0, sample_save(&sample, "sample", &error));
	expect_refusal("sample", EINVAL, "sample: it needs a heap with tag_mask 0x1, tag 0 and*");
	EXPECT_NULL(fallow_snapshot_open(sample.thread, "sample", &sample.options, &error));
	EXPECT_MATCH("*class meta has an object already", error.message);
	sample_begin(&sample);
	sample.options.native_count = 1;
	EXPECT_NULL(fallow_snapshot_open(sample.thread, "sample", &sample.options, &error));
	EXPECT_MATCH("*the native address odd was not given", error.message);
}

TEST_F(damaged, verify_option_finds_a_bad_chunk_at_open)
{
	good.start[good.size / 2] ^= 1;
	files_write(PATH, good);
	for (int eager = 0; eager <= 1; eager++) {
		EXPECT_NULL(TRY_OPEN(PATH, .verify = !eager, .eager = eager));
		EXPECT_EQ(EBADMSG, error.code);
		EXPECT_MATCH(PATH ": the chunk at offset [1-9]* is damaged: its checksum*",
			     error.message);
	}
}

static void report_crash(int number HARNESS_UNUSED)
{
	_exit((int)list_check(0, 1));
}

TEST_F_ABORT(damaged, bad_chunk_found_later_stops_the_process,
	     PATH ": the chunk at offset 104 is damaged")
{
	ASSERT_EQ(0, sigaction(SIGABRT, &(struct sigaction){ .sa_handler = report_crash }, NULL));
	good.start[110] ^= 1;
	files_write(PATH, good);
	files_restore();
	files_require_laziness();
	list_check(0, 1);
}

TEST_F_ABORT(damaged, truncation_after_open_stops_the_process,
	     PATH ": cannot read the chunk at offset *: the file has been truncated")
{
	files_restore();
	files_require_laziness();
	ASSERT_EQ(0, truncate(PATH, (off_t)good.size / 2));
	list_check(0, 1);
}

TEST_F_ABORT(damaged, failing_disk_stops_the_process, "offset 104: Input/output error")
{
	files_restore();
	files_require_laziness();
	fallow_inject(INJECT_READ, 1, EIO);
	list_check(0, 1);
}

static struct span sample_bytes(bool uncompressed)
{
	struct sample sample;

	sample_begin(&sample);
	sample.options.uncompressed = uncompressed;
	ASSERT_EQ(0, sample_save(&sample, PATH, &error));
	sample_end(&sample);
	return files_read(PATH);
}

TEST(every_changed_byte_is_noticed)
{
	const struct span bytes = sample_bytes(false);

	ASSERT_EQ(0, fallow_snapshot_verify(PATH, &error));
	for (size_t at = 0; at < bytes.size; at += SCALE) {
		((uint8_t *)bytes.start)[at] ^= 1U << at % 8;
		ASSERT_EQ(0, unlink(PATH));
		files_write(PATH, bytes);
		ASSERT_LT(fallow_snapshot_verify(PATH, &error), 0);
		((uint8_t *)bytes.start)[at] ^= 1U << at % 8;
	}
}

TEST(forged_files_never_crash_the_reader)
{
	const char *chosen = getenv("SELFTEST_SEED");
	unsigned int seed = chosen ? strtoul(chosen, NULL, 10) : 1;
	size_t opened = 0, rounds = 0;

	for (int uncompressed = 0; uncompressed <= 1; uncompressed++) {
		const struct span bytes = sample_bytes(uncompressed);
		uint8_t *forged = malloc(bytes.size);

		ASSERT_TRUE(forge_try((const uint8_t *)bytes.start, bytes.size));
		for (size_t round = 0; round < 600 / SCALE; round++, rounds++) {
			memcpy(forged, bytes.start, bytes.size);
			for (int changes = 1 + rand_r(&seed) % 3; changes; changes--) {
				const size_t places[] = { rand_r(&seed) % 104,
							  bytes.size - 1 - rand_r(&seed) % 250,
							  rand_r(&seed) % bytes.size };

				forged[places[rand_r(&seed) % 3]] =
					rand_r(&seed) % 3 ? rand_r(&seed) : 0xff;
			}
			opened += forge_try(forged, bytes.size);
		}
		free(forged);
	}
	EXPECT_GT(opened, 0);
	EXPECT_LT(opened, rounds / 2);
}

TEST_HARNESS_MAIN
