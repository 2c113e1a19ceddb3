# SPDX-License-Identifier: MIT
# Tests of the harness and the runner themselves.

$(TEST_BUILD)/framework/helpers/outcomes: $(HARNESS)

LINKAGE.framework := none
