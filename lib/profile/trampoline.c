/* SPDX-License-Identifier: MIT */
/* Knows a trampoline by its last instructions, and describes its frame in DWARF's call frame format. */
#include "profile/trampoline.h"

#include <sys/mman.h>

#include "base/kernel/sys.h"

#ifdef __x86_64__

/* add $8, %rsp; ret */
#define EPILOGUE "\x48\x83\xc4\x08\xc3"

#define LIBUNWIND_TABLE_OF_OFFSETS 4

/*
 * unw_dyn_info_t from libunwind 1.6. Earlier releases lack @load_offset, and so take @base for the
 * table's length. It is left 0, which is harmless to them, and so the rules must lie below 2 GiB.
 */
struct libunwind_code {
	struct libunwind_code *next, *previous;
	const char *start, *end;
	uintptr_t global_pointer;
	int32_t format;
	uintptr_t load_offset, name, base, table_length;
	const struct table_row *table;
};

struct table_row {
	int32_t code_offset;
	int32_t rules_offset;
};

struct description {
	struct libunwind_code code;
	struct table_row row;
	struct {
		uint32_t length, id;
		uint8_t rules[12];
	} common;
	struct __attribute__((packed)) {
		uint32_t length, distance_to_common;
		const char *start;
		uint64_t size;
	} frame;
};

static struct description *trampoline_create(void)
{
	const long address =
		sys_call(SYS_mmap, NULL, sizeof(struct description), PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0L);
	struct description *made = (struct description *)address;

	if (address < 0)
		return NULL;
	*made = (struct description){
		.code = { .format = LIBUNWIND_TABLE_OF_OFFSETS,
			  .table_length = 1,
			  .table = &made->row },
		.row.rules_offset = (int32_t)(uintptr_t)&made->frame,
		/*
		 * Version 1, no augmentation, factors of 1 and -8, and the return address in column 16.
		 * The caller's stack is at %rsp + 16, and the return address is just below it.
		 */
		.common = { sizeof(made->common) - sizeof(uint32_t),
			    0,
			    { 1, 0, 1, 0x78, 16, 0x0c, 7, 16, 0x90, 1 } },
		.frame = { sizeof(made->frame) - sizeof(uint32_t),
			   sizeof(made->common) + sizeof(uint32_t), NULL, 2 },
	};
	return made;
}

UNCHECKED void trampoline_describe(const char *call, trampoline_registrar *registrar)
{
	static struct description *description;

	for (size_t i = 0; EPILOGUE[i]; i++) {
		if (call[1 + i] != EPILOGUE[i])
			return;
	}
	if (!description && (description = trampoline_create()))
		registrar(&description->code);
	if (!description)
		return;
	description->code.start = description->frame.start = call;
	description->code.end = call + description->frame.size;
}

#else

void trampoline_describe(UNUSED const char *call, UNUSED trampoline_registrar *registrar)
{
}

#endif
