# SPDX-License-Identifier: MIT
# The services suite builds nothing. Its servers are large, so no other target installs them.

.PHONY: bench-programs-services
bench-programs-services:
	@tools/scripts/packages.sh services
