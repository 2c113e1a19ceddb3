# SPDX-License-Identifier: MIT
# Turns start.order into a script for ld -r.

# The compiler adds a suffix to a local variable's name, a clone's, and the strings of a function.
function sections(kind, name) {
	return "\t\t*(." kind "." name " ." kind "." name ".*)\n"
}

/^(text|rodata|bss) / {
	for (i = 2; i <= NF; i++) {
		if ($1 == "bss")
			zeroed = zeroed sections("bss", $i)
		else
			fixed = fixed sections("text", $i) sections("text.unlikely", $i) sections("rodata", $i)
	}
}

# The first code lies next to the tables that the loader has just read. The wrappers lie outside
# the bounds that loader_is_own_code() uses.
END {
	print "SECTIONS\n{\n\t.text 0 : {\n\t\tinstance_code = .;"
	print fixed "\t\t*(.text.startup* .text.exit* .rodata.cst*)"
	print "\t\tEXCLUDE_FILE(*/preload/*.o) *(.text .text.*)\n\t\tinstance_code_end = .;"
	print "\t\t*(.text .text.*)\n\t}"
	print "\t.bss 0 : {\n" zeroed "\t\t*(.bss .bss.*)\n\t}"
	print "}"
}
