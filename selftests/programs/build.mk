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

# `make test-python-versions` fetches other Pythons with micromamba, and tries the preload on each.
OTHER_PYTHONS := $(addprefix $(BUILD)/cache/,python-3.12 python-3.13 python-3.14 \
	python-freethreading-3.13 python-freethreading-3.14)

$(OTHER_PYTHONS):
	$(call quiet,FETCH) micromamba create --yes --quiet --channel conda-forge --prefix $(abspath $@) \
		--root-prefix $(BUILD)/cache/python-root $(subst -3.,=3.,$(@F))

.PHONY: test-python-versions
test-python-versions: all $(TEST_BUILD)/programs/helpers/embed_python $(OTHER_PYTHONS)
	@for prefix in $(abspath $(OTHER_PYTHONS)); do echo "# $$prefix"; \
		PYTHON=$$prefix/bin/python3 SELFTEST_BUILD=$(BUILD) \
			selftests/programs/python_allocator.sh || exit; \
	done
