/* SPDX-License-Identifier: MIT */
/*
 * For ld -r: takes the constructors and destructors from the loader, and gives them to instance.c.
 * Only those of this folder stay. The first input makes the section plain data for the final link.
 */
SECTIONS
{
	.data.rel.ro.instance 0 : {
		KEEP(*(.instance_null))
		KEEP(EXCLUDE_FILE(*base/instance/*.o) *(SORT_BY_INIT_PRIORITY(.fini_array.*)))
		KEEP(EXCLUDE_FILE(*base/instance/*.o) *(.fini_array))
		instance_destructors_end = .;
		instance_constructors = .;
		KEEP(EXCLUDE_FILE(*base/instance/*.o) *(SORT_BY_INIT_PRIORITY(.init_array.*)))
		KEEP(EXCLUDE_FILE(*base/instance/*.o) *(.init_array))
		QUAD(0)
	}
}
