# SPDX-License-Identifier: MIT
# Real programs on Fallow. `make test-python` runs the whole of Python's chosen regression tests,
# with the slow and the timed ones that `make test` leaves out.

LINKAGE.programs/helpers/granted_mode := shared
$(TEST_BUILD)/programs/helpers/granted_mode: $(HARNESS)

.PHONY: test-python
test-python:
	@tools/scripts/packages.sh test
	@$(MAKE) --no-print-directory selftests
	@SELFTEST_PYTHON_WHOLE=1 SELFTEST_TIMEOUT_SCALE=6 selftests/run_kselftest.sh -b $(BUILD) \
		-t programs:python_regression.sh
