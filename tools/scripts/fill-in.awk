# SPDX-License-Identifier: MIT
# Replaces each @NAME@ by the environment variable of that name, whatever characters it holds.
{
	while (match($0, /@[A-Z]+@/)) {
		printf "%s%s", substr($0, 1, RSTART - 1), ENVIRON[substr($0, RSTART + 1, RLENGTH - 2)]
		$0 = substr($0, RSTART + RLENGTH)
	}
	print
}
