/* SPDX-License-Identifier: MIT */
/* Finds a function's description (its FDE), and runs that and its common part (the CIE) to a row. */
#include "trace/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "base/compiler.h"

#define OPCODE_MASK 0xc0U
#define FORMAT_MASK 0x0f
#define LONG_LENGTH UINT32_MAX

/* In the one form that linkers write. Each offset is from the start of the header. */
struct cfi_index {
	uint8_t version;
	uint8_t section_encoding;
	uint8_t count_encoding;
	uint8_t entry_encoding;
	int32_t section;
	uint32_t count;
	struct {
		int32_t function;
		int32_t description;
	} entries[];
};

#if defined(__x86_64__)
static const uint8_t dwarf_numbers[] = {
	[CFI_SP] = 7, [CFI_FP] = 6, [CFI_EXTRA] = 3, [CFI_PC] = 16
};
#define RETURN_REGISTER CFI_PC
#else
static const uint8_t dwarf_numbers[] = {
	[CFI_SP] = 31, [CFI_FP] = 29, [CFI_EXTRA] = 30, [CFI_PC] = 32
};
#define RETURN_REGISTER CFI_EXTRA
#endif

static enum cfi_register cfi_register_of(uint64_t number)
{
	for (unsigned int each = CFI_SP; each < CFI_REGISTERS; each++) {
		if (dwarf_numbers[each] == number)
			return (enum cfi_register)each;
	}
	return CFI_OTHER;
}

/* Past the record's end there are only zeros. */
static uint64_t cfi_read(struct cfi_machine *machine, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size && machine->next < machine->end; i++)
		value |= (uint64_t)*machine->next++ << 8 * i;
	return value;
}

static void cfi_skip(struct cfi_machine *machine, uint64_t size)
{
	machine->next += size_min(size, (size_t)(machine->end - machine->next));
}

static uint64_t cfi_read_leb128(struct cfi_machine *machine, bool is_signed)
{
	unsigned int shift = 0;
	uint64_t value = 0, byte;

	do {
		byte = cfi_read(machine, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while ((byte & 0x80) && shift < 64);
	return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t cfi_read_unsigned(struct cfi_machine *machine)
{
	return cfi_read_leb128(machine, false);
}

static enum cfi_register cfi_read_register(struct cfi_machine *machine)
{
	return cfi_register_of(cfi_read_unsigned(machine));
}

static int32_t cfi_read_factored(struct cfi_machine *machine, bool is_signed)
{
	return (int32_t)(cfi_read_leb128(machine, is_signed) * (uint64_t)machine->data_factor);
}

static uintptr_t cfi_read_encoded(struct cfi_machine *machine, unsigned int encoding)
{
	const uintptr_t base = encoding & DW_EH_PE_pcrel ? (uintptr_t)machine->next : 0;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return base + cfi_read_leb128(machine, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return base + cfi_read(machine, 2);
	case DW_EH_PE_sdata2:
		return base + (uintptr_t)(int16_t)cfi_read(machine, 2);
	case DW_EH_PE_udata4:
		return base + cfi_read(machine, 4);
	case DW_EH_PE_sdata4:
		return base + (uintptr_t)(int32_t)cfi_read(machine, 4);
	default:
		return base + cfi_read(machine, 8);
	}
}

/* Knows a register plus an offset, and a load from there: signal frames and realigned stacks. */
static struct cfi_rule cfi_read_expression(struct cfi_machine *machine, enum cfi_kind kind)
{
	const uint64_t size = cfi_read_unsigned(machine);
	const uint8_t *start = machine->next;
	const uint64_t operation = cfi_read(machine, 1);
	struct cfi_rule rule = { kind, cfi_register_of(operation - DW_OP_breg0),
				 (int32_t)cfi_read_leb128(machine, true) };
	const uint64_t used = (uint64_t)(machine->next - start);

	if (kind == CFI_VALUE && used + 1 == size && cfi_read(machine, 1) == DW_OP_deref)
		rule.kind = CFI_SAVED;
	else if (used != size)
		rule.kind = CFI_UNKNOWN;
	if (operation > DW_OP_breg31)
		rule.kind = CFI_UNKNOWN;
	machine->next = start;
	cfi_skip(machine, size);
	return rule;
}

/* The stack pointer's rule is that for the canonical frame address, whatever else is said of it. */
static void cfi_set(struct cfi_machine *machine, enum cfi_register target, struct cfi_rule rule)
{
	if (target != CFI_SP && target != CFI_OTHER)
		machine->row.rules[target] = rule;
}

static void cfi_restore(struct cfi_machine *machine, enum cfi_register target)
{
	if (target != CFI_OTHER)
		cfi_set(machine, target, machine->initial.rules[target]);
}

/* The instructions whose first operand is the register that they are about. */
static bool cfi_run_for_register(struct cfi_machine *machine, unsigned int opcode)
{
	const enum cfi_register target = cfi_read_register(machine);
	struct cfi_rule rule = { CFI_SAVED, CFI_CALLER_SP, 0 };

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.offset = cfi_read_factored(machine, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule.kind = CFI_VALUE;
		rule.offset = cfi_read_factored(machine, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_restore_extended:
		cfi_restore(machine, target);
		return true;
	case DW_CFA_undefined:
		rule.kind = CFI_UNKNOWN;
		break;
	case DW_CFA_same_value:
		rule = (struct cfi_rule){ CFI_VALUE, target, 0 };
		break;
	case DW_CFA_register:
		rule = (struct cfi_rule){ CFI_VALUE, cfi_read_register(machine), 0 };
		break;
	case DW_CFA_expression:
		rule = cfi_read_expression(machine, CFI_SAVED);
		break;
	case DW_CFA_val_expression:
		rule = cfi_read_expression(machine, CFI_VALUE);
		break;
	default:
		return false;
	}
	cfi_set(machine, target, rule);
	return true;
}

static bool cfi_run_extended(struct cfi_machine *machine, unsigned int opcode)
{
	struct cfi_rule *frame = &machine->row.rules[CFI_SP];

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* arm64 signs the return address, which is always stripped */
		return true;
	case DW_CFA_GNU_args_size:
		cfi_read_unsigned(machine);
		return true;
	case DW_CFA_set_loc:
		machine->location = cfi_read_encoded(machine, machine->address_encoding);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += machine->code_factor *
				     cfi_read(machine, (size_t)1 << (opcode - DW_CFA_advance_loc1));
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == CFI_REMEMBERED_MAX)
			return false;
		machine->remembered[machine->remembered_count++] = machine->row;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		machine->row = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		frame->kind = CFI_VALUE;
		frame->base = cfi_read_register(machine);
		if (opcode != DW_CFA_def_cfa_register)
			frame->offset = opcode == DW_CFA_def_cfa ?
						(int32_t)cfi_read_unsigned(machine) :
						cfi_read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_offset:
		frame->offset = (int32_t)cfi_read_unsigned(machine);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		frame->offset = cfi_read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		*frame = cfi_read_expression(machine, CFI_VALUE);
		return true;
	default:
		return cfi_run_for_register(machine, opcode);
	}
}

/* Runs the rest of the record, as far as it applies to @instruction. */
static bool cfi_run(struct cfi_machine *machine, uintptr_t instruction)
{
	while (machine->next < machine->end && machine->location <= instruction) {
		const unsigned int opcode = *machine->next++, operand = opcode & ~OPCODE_MASK;

		if ((opcode & OPCODE_MASK) == DW_CFA_advance_loc)
			machine->location += machine->code_factor * operand;
		else if ((opcode & OPCODE_MASK) == DW_CFA_offset)
			cfi_set(machine, cfi_register_of(operand),
				(struct cfi_rule){ CFI_SAVED, CFI_CALLER_SP,
						   cfi_read_factored(machine, false) });
		else if ((opcode & OPCODE_MASK) == DW_CFA_restore)
			cfi_restore(machine, cfi_register_of(operand));
		else if (!cfi_run_extended(machine, opcode))
			return false;
	}
	return true;
}

/* Returns a description's common part. A common part gives something else that is not NULL. */
static const uint8_t *cfi_enter_record(struct cfi_machine *machine, const uint8_t *record)
{
	uint32_t length;

	memcpy(&length, record, sizeof(length));
	if (!length || length == LONG_LENGTH)
		return NULL;
	record += sizeof(length);
	machine->next = record;
	machine->end = record + length;
	return record - cfi_read(machine, 4);
}

static bool cfi_read_augmentation(struct cfi_machine *machine, const char *letters)
{
	const uint64_t size = cfi_read_unsigned(machine);
	const uint8_t *start = machine->next;

	for (; *letters; letters++) {
		if (*letters == 'R')
			machine->address_encoding = (uint8_t)cfi_read(machine, 1);
		else if (*letters == 'P')
			cfi_read_encoded(machine, (unsigned int)cfi_read(machine, 1));
		else if (*letters == 'L')
			cfi_skip(machine, 1);
		else if (*letters == 'S')
			machine->row.is_signal = true;
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	machine->next = start;
	cfi_skip(machine, size);
	return true;
}

static bool cfi_run_common(struct cfi_machine *machine, const uint8_t *common)
{
	const char *letters;

	if (!common || !cfi_enter_record(machine, common))
		return false;
	/* Its version changes only the form of the return column, and either fits one byte. */
	cfi_skip(machine, 1);
	letters = (const char *)machine->next;
	while (cfi_read(machine, 1))
		;
	machine->code_factor = cfi_read_unsigned(machine);
	machine->data_factor = (int64_t)cfi_read_leb128(machine, true);
	machine->address_encoding = DW_EH_PE_absptr;
	machine->has_augmentation = letters[0] == 'z';
	machine->location = 0;
	machine->remembered_count = 0;
	machine->row = (struct cfi_row){ .rules = { [CFI_FP] = { CFI_VALUE, CFI_FP, 0 },
						    [CFI_EXTRA] = { CFI_VALUE, CFI_EXTRA, 0 } } };
	if (cfi_read_register(machine) != RETURN_REGISTER)
		return false;
	if (machine->has_augmentation ? !cfi_read_augmentation(machine, letters + 1) : letters[0])
		return false;
	return cfi_run(machine, UINTPTR_MAX);
}

/* The description of the last function that starts at or before @instruction. */
static const uint8_t *cfi_search(const struct cfi_index *index, uintptr_t instruction)
{
	const intptr_t offset = (intptr_t)(instruction - (uintptr_t)index);
	size_t low = 0;

	if (!index || index->version != 1 ||
	    index->section_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    index->count_encoding != DW_EH_PE_udata4 ||
	    index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;
	for (size_t high = index->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (index->entries[middle].function <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (const uint8_t *)index + index->entries[low - 1].description : NULL;
}

const struct cfi_row *cfi_find(struct cfi_machine *machine, const void *index,
			       uintptr_t instruction)
{
	const uint8_t *description = cfi_search(index, instruction);

	if (!description || !cfi_run_common(machine, cfi_enter_record(machine, description)))
		return NULL;
	machine->initial = machine->row;
	cfi_enter_record(machine, description);
	machine->location = cfi_read_encoded(machine, machine->address_encoding);
	if (instruction - machine->location >=
	    cfi_read_encoded(machine, machine->address_encoding & FORMAT_MASK))
		return NULL;
	if (machine->has_augmentation)
		cfi_skip(machine, cfi_read_unsigned(machine));
	if (!cfi_run(machine, instruction))
		return NULL;
	machine->row.rules[CFI_PC] = machine->row.rules[RETURN_REGISTER];
	return &machine->row;
}
