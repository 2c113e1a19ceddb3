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

# The final link puts .text.unlikely first, next to the tables that the loader has just read.
END {
	print "SECTIONS\n{"
	print "\t.text.unlikely 0 : {\n" fixed "\t\t*(.text.startup* .text.exit* .rodata.cst*)\n\t}"
	print "\t.text 0 : { *(.text .text.*) }"
	print "\t.bss 0 : {\n" zeroed "\t\t*(.bss .bss.*)\n\t}"
	print "}"
}
