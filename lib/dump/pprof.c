/* SPDX-License-Identifier: MIT */
/* Encodes a profile's messages one after another, through gzip. The strings come last. */
#include "dump/pprof.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/kernel/clock.h"
#include "base/loader/library.h"
#include "base/message.h"
#include "base/text/json.h"
#include "dump/pprof-format.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

/* The deepest stack fits. A location whose inlined frames do not fit loses the outer ones. */
#define MESSAGE_MAX (4 * KIB)
#define FIELD_MAX 20

static struct {
	typeof(deflateInit2_) *deflateInit2_;
	typeof(deflate) *deflate;
	typeof(deflateEnd) *deflateEnd;
} zlib;

struct message {
	size_t size;
	unsigned char bytes[MESSAGE_MAX];
};

struct encoder {
	struct profile *profile;
	FILE *file;
	z_stream stream;
	struct table functions; /* from a name and a file to an id */
	struct message outer, inner, top;
	unsigned char packed[16 * KIB];
};

int pprof_load(struct fallow_error *error)
{
	return LIBRARY_OPEN("libz.so.1", error, LIBRARY_IMPORT(zlib, deflateInit2_),
			    LIBRARY_IMPORT(zlib, deflate), LIBRARY_IMPORT(zlib, deflateEnd));
}

static void message_put_varint(struct message *message, uint64_t value)
{
	ASSERT(message->size + FIELD_MAX / 2 <= MESSAGE_MAX);
	for (; value >= 0x80; value >>= 7)
		message->bytes[message->size++] = (unsigned char)(value | 0x80);
	message->bytes[message->size++] = (unsigned char)value;
}

static void message_put(struct message *message, enum pprof_field field, uint64_t value)
{
	if (message->size + FIELD_MAX > MESSAGE_MAX)
		return;
	message_put_varint(message, (uint64_t)field << 3 | PPROF_VARINT);
	message_put_varint(message, value);
}

/* Empties @inner. */
static void message_nest(struct message *message, enum pprof_field field, struct message *inner)
{
	if (message->size + FIELD_MAX + inner->size <= MESSAGE_MAX) {
		message_put_varint(message, (uint64_t)field << 3 | PPROF_BYTES);
		message_put_varint(message, inner->size);
		memcpy(message->bytes + message->size, inner->bytes, inner->size);
		message->size += inner->size;
	}
	inner->size = 0;
}

static void encoder_deflate(struct encoder *encoder, const void *bytes, size_t size, int flush)
{
	z_stream *stream = &encoder->stream;

	stream->next_in = (unsigned char *)bytes;
	stream->avail_in = (unsigned int)size;
	do {
		stream->next_out = encoder->packed;
		stream->avail_out = sizeof(encoder->packed);
		zlib.deflate(stream, flush);
		(void)fwrite(encoder->packed, 1, sizeof(encoder->packed) - stream->avail_out,
			     encoder->file);
	} while (!stream->avail_out);
}

static void encoder_emit_number(struct encoder *encoder, enum pprof_field field, uint64_t value)
{
	encoder->top.size = 0;
	message_put(&encoder->top, field, value);
	encoder_deflate(encoder, encoder->top.bytes, encoder->top.size, Z_NO_FLUSH);
}

static void encoder_emit_bytes(struct encoder *encoder, enum pprof_field field, const void *bytes,
			       size_t size)
{
	encoder->top.size = 0;
	message_put_varint(&encoder->top, (uint64_t)field << 3 | PPROF_BYTES);
	message_put_varint(&encoder->top, size);
	encoder_deflate(encoder, encoder->top.bytes, encoder->top.size, Z_NO_FLUSH);
	encoder_deflate(encoder, bytes, size, Z_NO_FLUSH);
}

/* Empties @message. */
static void encoder_emit(struct encoder *encoder, enum pprof_field field, struct message *message)
{
	encoder_emit_bytes(encoder, field, message->bytes, message->size);
	message->size = 0;
}

/* The format's strings are UTF-8, so any other byte in @text becomes a question mark. */
static void encoder_emit_string(struct encoder *encoder, unsigned char *text)
{
	size_t size = 0;

	for (; text[size]; size += json_sequence_length(text + size)) {
		if (!json_sequence_length(text + size))
			text[size] = '?';
	}
	encoder_emit_bytes(encoder, PPROF_PROFILE_STRING, text, size);
}

static void encoder_emit_type(struct encoder *encoder, enum pprof_field field, const char *name,
			      const char *unit)
{
	message_put(&encoder->outer, PPROF_TYPE_NAME, profile_string(encoder->profile, name));
	message_put(&encoder->outer, PPROF_TYPE_UNIT, profile_string(encoder->profile, unit));
	encoder_emit(encoder, field, &encoder->outer);
}

static void encoder_emit_sample(struct encoder *encoder, const struct entry *entry)
{
	struct profile *profile = encoder->profile;
	const struct site *site = &entry->site;
	const char *class = profile_name(profile, site_head(entry)->class);
	const int64_t values[PPROF_VALUE_COUNT] = {
		[PPROF_ALLOCATED_OBJECTS] =
			(site->allocated.objects + OBJECT_PARTS / 2) / OBJECT_PARTS,
		[PPROF_ALLOCATED_BYTES] = site->allocated.bytes,
		[PPROF_LIVE_OBJECTS] = (site->live.objects + OBJECT_PARTS / 2) / OBJECT_PARTS,
		[PPROF_LIVE_BYTES] = site->live.bytes,
		[PPROF_PEAK_BYTES] = site_peak_bytes(&profile->profile_store, site),
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		message_put(&encoder->outer, PPROF_SAMPLE_VALUE, (uint64_t)values[i]);
	for (size_t i = 0; i < site_frame_count(entry); i++)
		message_put(&encoder->outer, PPROF_SAMPLE_LOCATION,
			    profile_location(profile, site_frames(entry)[i])->id);
	if (class[0]) {
		message_put(&encoder->inner, PPROF_LABEL_KEY, profile_string(profile, "class"));
		message_put(&encoder->inner, PPROF_LABEL_TEXT, profile_string(profile, class));
		message_nest(&encoder->outer, PPROF_SAMPLE_LABEL, &encoder->inner);
	}
	encoder_emit(encoder, PPROF_PROFILE_SAMPLE, &encoder->outer);
}

static uint64_t encoder_function(struct encoder *encoder, const struct line *line)
{
	struct table_entry *slot =
		table_add(&encoder->functions, (line->linkage_name + 1) << 32 | line->file);

	if (!slot) {
		encoder->profile->result = -ENOMEM;
		return 0;
	}
	if (slot->value)
		return slot->value;
	slot->value = encoder->functions.count;
	message_put(&encoder->inner, PPROF_ID, slot->value);
	message_put(&encoder->inner, PPROF_FUNCTION_NAME, line->name);
	message_put(&encoder->inner, PPROF_FUNCTION_LINKAGE_NAME, line->linkage_name);
	message_put(&encoder->inner, PPROF_FUNCTION_FILE, line->file);
	encoder_emit(encoder, PPROF_PROFILE_FUNCTION, &encoder->inner);
	return slot->value;
}

static void encoder_emit_location(struct encoder *encoder, const struct location *location)
{
	const struct entry *module =
		profile_entry(encoder->profile, location->frame.entry, ENTRY_MODULE);

	message_put(&encoder->outer, PPROF_ID, location->id);
	if (module) {
		message_put(&encoder->outer, PPROF_LOCATION_MAPPING, location->frame.entry);
		message_put(&encoder->outer, PPROF_LOCATION_ADDRESS, location->address);
	}
	for (size_t i = 0; i < location->line_count; i++) {
		const uint64_t function = encoder_function(encoder, &location->lines[i]);

		message_put(&encoder->inner, PPROF_LINE_FUNCTION, function);
		message_put(&encoder->inner, PPROF_LINE_NUMBER, location->lines[i].number);
		message_nest(&encoder->outer, PPROF_LOCATION_LINE, &encoder->inner);
	}
	encoder_emit(encoder, PPROF_PROFILE_LOCATION, &encoder->outer);
}

/* pprof takes the first mapping for the program, which is the object that the loader has no name for. */
static void encoder_emit_mappings(struct encoder *encoder, bool programs)
{
	struct profile *profile = encoder->profile;

	table_for_each(slot, &profile->modules) {
		const struct entry *module =
			profile_entry(profile, (uint32_t)slot->key, ENTRY_MODULE);
		uint32_t last = 0;

		if (programs != !module->key[sizeof(uintptr_t)])
			continue;
		table_for_each(each, &profile->locations) {
			const struct frame frame = ((const struct location *)each->value)->frame;

			if (frame.entry == slot->key && frame.place > last)
				last = frame.place;
		}
		message_put(&encoder->outer, PPROF_ID, slot->key);
		message_put(&encoder->outer, PPROF_MAPPING_START, entry_address(module));
		message_put(&encoder->outer, PPROF_MAPPING_LIMIT, entry_address(module) + last + 1);
		message_put(&encoder->outer, PPROF_MAPPING_FILE,
			    profile_string(profile, profile_name(profile, module->module.path)));
		for (enum pprof_field field = PPROF_MAPPING_HAS_FUNCTIONS;
		     field <= PPROF_MAPPING_HAS_INLINE_FRAMES; field++)
			message_put(&encoder->outer, field, true);
		encoder_emit(encoder, PPROF_PROFILE_MAPPING, &encoder->outer);
	}
}

__attribute__((format(printf, 2, 3))) static void encoder_comment(struct encoder *encoder,
								  const char *format, ...)
{
	char *text = (char *)encoder->outer.bytes;
	va_list values;

	va_start(values, format);
	(void)vsnprintf(text, MESSAGE_MAX, format, values);
	va_end(values);
	encoder_emit_number(encoder, PPROF_PROFILE_COMMENT, profile_string(encoder->profile, text));
}

static void encoder_comment_moment(struct encoder *encoder, struct moment moment)
{
	encoder_comment(encoder, PPROF_COMMENT_MOMENT "%lu %lu %lu %lu %lu", moment.time,
			moment.live_bytes, moment.resident_bytes, moment.collections,
			moment.pager_bytes);
}

static void encoder_emit_context(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;

	encoder_comment(encoder, PPROF_COMMENT_PROCESS "%d %s", (int)profile->process.pid,
			profile->command);
	for (size_t i = 0; i < profile->profile_store.moment_count; i++)
		encoder_comment_moment(encoder, profile->profile_store.moments[i]);
	encoder_comment_moment(encoder, profile->now);
	for (size_t i = 0; i < profile->usage_count; i++) {
		const struct fallow_usage *usage = &profile->usages[i];

		encoder_comment(encoder, PPROF_COMMENT_USAGE "%d %lu %lu %lu %s", usage->kind,
				usage->live_bytes, usage->resident_bytes, usage->reserved_bytes,
				usage->name);
	}
	if (profile->profile_store.lost_samples)
		encoder_comment(encoder,
				"%lu samples are missing: there was no room for their stacks",
				profile->profile_store.lost_samples);
	encoder_emit_number(encoder, PPROF_PROFILE_TIME,
			    clock_read(CLOCK_REALTIME) - profile->now.time);
	encoder_emit_number(encoder, PPROF_PROFILE_DURATION, profile->now.time);
}

static void encoder_emit_all(struct encoder *encoder)
{
	static const char *const types[PPROF_VALUE_COUNT][2] = {
		[PPROF_ALLOCATED_OBJECTS] = { "alloc_objects", "count" },
		[PPROF_ALLOCATED_BYTES] = { "alloc_space", "bytes" },
		[PPROF_LIVE_OBJECTS] = { "inuse_objects", "count" },
		[PPROF_LIVE_BYTES] = { "inuse_space", "bytes" },
		[PPROF_PEAK_BYTES] = { "peak_space", "bytes" },
	};
	struct profile *profile = encoder->profile;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		encoder_emit_type(encoder, PPROF_PROFILE_SAMPLE_TYPE, types[i][0], types[i][1]);
	encoder_emit_number(encoder, PPROF_PROFILE_DEFAULT_TYPE,
			    profile_string(profile, types[PPROF_LIVE_BYTES][0]));
	encoder_emit_type(encoder, PPROF_PROFILE_PERIOD_TYPE, "space", "bytes");
	encoder_emit_number(encoder, PPROF_PROFILE_PERIOD, profile->profile_store.interval);
	for (size_t i = 0; i < profile->sites.count; i++)
		encoder_emit_sample(encoder, (const struct entry *)profile->sites.words[i]);
	encoder_emit_mappings(encoder, true);
	encoder_emit_mappings(encoder, false);
	table_for_each(slot, &profile->locations)
		encoder_emit_location(encoder, (const struct location *)slot->value);
	encoder_emit_context(encoder);
	for (size_t i = 0; i < profile->strings.count; i++)
		encoder_emit_string(encoder, (unsigned char *)profile->strings.words[i]);
	encoder_deflate(encoder, NULL, 0, Z_FINISH);
}

int pprof_write(struct profile *profile, FILE *file)
{
	struct encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder || zlib.deflateInit2_(&encoder->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
					   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY, ZLIB_VERSION,
					   sizeof(z_stream)) != Z_OK) {
		free(encoder);
		return -ENOMEM;
	}
	encoder->profile = profile;
	encoder->file = file;
	encoder_emit_all(encoder);
	zlib.deflateEnd(&encoder->stream);
	table_free(&encoder->functions);
	free(encoder);
	return profile->result;
}
