# SPDX-License-Identifier: MIT
# Turns a public header into its man page, so that the reference is written only once.
#
#   awk -f tools/scripts/man-page.awk HEADER             prints the page
#   awk -f tools/scripts/man-page.awk -v names=1 HEADER  prints the functions that it describes

function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return text ~ /^[.']/ ? "\\&" text : text
}

# @argument becomes italic, and %CONSTANT and function() bold.
function prose(text,    done, word) {
	text = escape(text)
	while (match(text, /[@%][A-Za-z_][A-Za-z_0-9]*|[a-z_0-9]+\(\)/)) {
		word = substr(text, RSTART, RLENGTH)
		done = done substr(text, 1, RSTART - 1) (word ~ /^@/ ? "\\fI" : "\\fB")
		sub(/^[@%]/, "", word)
		done = done word "\\fP"
		text = substr(text, RSTART + RLENGTH)
	}
	return done text
}

function describe(line,    name) {
	if (line ~ /^@[A-Za-z_0-9.]+:/) {
		name = substr(line, 2, index(line, ":") - 2)
		return ".TP\n.I " name "\n" prose(substr(line, length(name) + 4)) "\n"
	}
	sub(/^Return: /, "Returns ", line)
	return line == "" ? ".PP\n" : prose(line) "\n"
}

function declare(text) {
	sub(/^FALLOW_(API|INLINE) |^static inline /, "", text)
	sub(/ *__attribute__.*/, "", text)
	sub(/ *[;{] *$/, "", text)
	gsub(/[ \t]+/, " ", text)
	sub(/\( /, "(", text)
	return ".HP\n\\fB" escape(text) ";\\fP\n"
}

FNR == 1 { next }

# The opening comment: its first sentence is the title, and the whole the introduction.
!introduced {
	introduced = /\*\/$/
	sub(/ *\*\/$/, "")
	if (sub(/^(\/\*| \*) ?/, "") && (opening != "" || $0 != "")) {
		opening = opening $0 " "
		introduction = introduction describe($0)
	}
	next
}

# A macro with a comment of one line.
/^#define FALLOW_/ && remark != "" {
	name = $0
	sub(/^#define /, "", name)
	match(name, /^[A-Z_0-9]+(\([^)]*\))?/)
	value = substr(name, RLENGTH + 2)
	body = body ".SS " escape(substr(name, 1, RLENGTH)) "\n" prose(remark) "\n"
	if (name ~ /^[A-Z_0-9]+ /)
		body = body "Its value is " escape(value) ".\n"
}

{ remark = /^\/\* .* \*\/$/ ? substr($0, 4, length($0) - 6) : "" }

/^\/\*\*$/ {
	getline
	heading = substr($0, 4, index($0, " - ") - 4)
	body = body ".SS " escape(heading) "\n" prose(substr($0, index($0, " - ") + 3)) "\n"
	while ((getline) > 0 && $0 != " */") {
		sub(/^ \*[ \t]?/, "")
		body = body describe($0)
	}
	if (sub(/\(\)$/, "", heading)) {
		functions = functions (functions == "" ? "" : ", ") heading
		for (text = ""; text !~ /[;{]$/ && (getline) > 0;)
			text = text (text == "" ? "" : " ") $0
		synopsis = synopsis declare(text)
	}
}

END {
	if (names) {
		gsub(/,/, "", functions)
		print functions
		exit
	}
	header = FILENAME
	sub(/.*\//, "", header)
	page = "fallow\\-" substr(header, 1, length(header) - 2)
	sub(/[.:] .*/, "", opening)
	printf ".TH %s 3 \"\" Fallow \"Fallow Manual\"\n.nh\n.ad l\n", toupper(page)
	printf ".SH NAME\n%s \\- %s\n", functions == "" ? page : functions, escape(opening)
	printf ".SH SYNOPSIS\n.B #include <fallow/%s>\n%s", header, synopsis
	printf ".PP\nLink with \\fBpkg\\-config \\-\\-cflags \\-\\-libs fallow\\fP.\n"
	printf ".SH DESCRIPTION\n%s%s.SH SEE ALSO\n.BR fallow (7)\n", introduction, body
}
