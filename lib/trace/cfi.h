/* SPDX-License-Identifier: MIT */
/* DWARF's call frame information, as a loaded object's .eh_frame holds it for exceptions. */
#ifndef FALLOW_TRACE_CFI_H
#define FALLOW_TRACE_CFI_H

#include <stdbool.h>
#include <stdint.h>

/* The registers that are followed. Compilers and the C library find a frame through no others. */
enum __attribute__((packed)) cfi_register {
	CFI_SP,
	CFI_FP,
	CFI_EXTRA, /* rbx, which the loader's lazy binding uses; on arm64, the link register */
	CFI_PC,
	CFI_REGISTERS,
	CFI_CALLER_SP = CFI_REGISTERS, /* as a base: DWARF's canonical frame address */
	CFI_OTHER,
};

enum __attribute__((packed)) cfi_kind {
	CFI_UNKNOWN,
	CFI_VALUE, /* the register is the base plus the offset */
	CFI_SAVED, /* it is in memory there */
};

struct cfi_rule {
	enum cfi_kind kind;
	enum cfi_register base;
	int32_t offset;
};

/* How the caller's registers follow from those at one instruction. */
struct cfi_row {
	struct cfi_rule rules[CFI_REGISTERS];
	bool is_signal; /* the caller was interrupted, so its address follows no call */
};

#define CFI_REMEMBERED_MAX 4

/* Room for cfi_find() to work in. */
struct cfi_machine {
	const uint8_t *next, *end;
	uintptr_t location;
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t address_encoding;
	bool has_augmentation;
	struct cfi_row row, initial, remembered[CFI_REMEMBERED_MAX];
	unsigned int remembered_count;
};

/* The row for @instruction, in @machine; or NULL. @index is its object's .eh_frame_hdr. */
const struct cfi_row *cfi_find(struct cfi_machine *machine, const void *index,
			       uintptr_t instruction);

#endif
