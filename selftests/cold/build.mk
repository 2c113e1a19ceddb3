# SPDX-License-Identifier: MIT
# Cold pages, under the real preload. `make test-cold` runs other collections through them.

LINKAGE.cold := preload
LINKAGE.cold/linked := shared
LINKAGE.cold/pager := objects
LINKAGE.cold/budget := objects
LINKAGE.cold/model := objects
LINKAGE.cold/obstacles := objects

# ThreadSanitizer must own malloc. These need nothing of the preload's, and so can do without it.
ifeq ($(SANITIZE),thread)
$(foreach test,failures holds probing,$(eval LINKAGE.cold/$(test) := shared))
endif

COLD_TESTS ?= host:* malloc:model programs:redis.sh programs:python_regression.sh
COLD_EVICTIONS ?= 1000000

.PHONY: test-cold
test-cold:
	@tools/scripts/packages.sh test
	@$(MAKE) --no-print-directory selftests
	@sh selftests/cold/constantly.sh $(COLD_EVICTIONS) -b $(BUILD) -j $(TEST_JOBS) \
		$(COLD_TESTS:%=-t '%')

RUNTIME_EVICTIONS ?= 10000000

.PHONY: test-cold-runtimes
test-cold-runtimes: all
	@tools/scripts/packages.sh test
	@sh selftests/cold/runtimes.sh $(BUILD) $(RUNTIME_EVICTIONS)
