# SPDX-License-Identifier: MIT
# Prints a man page with the manual's settings as its ENVIRONMENT, so that they are written only once.
#
#   awk -f tools/scripts/man-settings.awk Documentation/settings.md PAGE

# A link becomes its text, and code bold.
function prose(text) {
	gsub(/\]\([^)]*\)|\[/, "", text)
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fP", text)
	return (text ~ /^[.']/ ? "\\&" : "") text "\n"
}

function describe(row,    cell) {
	split(row, cell, / *\| */)
	sub(/\.?$/, ".", cell[5])
	return ".TP\n" prose(cell[2] " (" cell[3] "; default: " cell[4] ")") prose(cell[5])
}

FNR != NR { printf "%s\n%s", $0, $0 == ".SH ENVIRONMENT" ? settings : ""; next }
/^\| `/ { settings = settings describe($0); next }
/^(\||# )/ { next }
sub(/^## /, "") { settings = settings ".SS " prose($0); next }
$0 != "" { settings = settings (last == FNR - 1 ? "" : ".PP\n") prose($0); last = FNR }
