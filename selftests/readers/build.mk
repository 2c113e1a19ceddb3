# SPDX-License-Identifier: MIT
# What the tools write, given to the programs that people read it with. Those are large, so this
# collection is not part of `make test`.

READERS := $(abspath $(BUILD))/cache/readers

$(READERS)/go/bin/go:
	@command -v micromamba >/dev/null || { echo 'install Go, or micromamba to fetch it' >&2; false; }
	$(call quiet,FETCH) micromamba create --yes --quiet --channel conda-forge \
		--root-prefix $(READERS)/conda --prefix $(READERS)/go 'go-nocgo<1.25'

$(READERS)/node_modules/@memlab/heap-analysis:
	@mkdir -p $(READERS)
	$(call quiet,FETCH) npm install --prefix $(READERS) --ignore-scripts --no-audit --no-fund \
		--loglevel error @memlab/heap-analysis@2

# From 1.25 Go compiles pprof at its first use, which would count against a test's time.
$(READERS)/pprof: $(if $(shell command -v go),,$(READERS)/go/bin/go)
	@mkdir -p $(READERS)
	$(call quiet,GO) PATH=$$PATH:$(READERS)/go/bin GOCACHE=$(READERS)/go-cache \
		go tool pprof -h 2>&1 | grep -q usage && touch $@

# Installing Debian's package would start a server, so only this program is taken out of it.
$(READERS)/bin/promtool:
	@mkdir -p $(@D)
	$(call quiet,FETCH) root=$$(SELFTEST_CACHE=$(dir $(READERS)) selftests/vm/fetch.sh \
		"$$(dpkg --print-architecture)" prometheus ./usr/bin/promtool) && \
		cp "$$root/usr/bin/promtool" $@

# Debian 12's Python is too old to name its functions in a perf map.
$(READERS)/python/bin/gunicorn:
	$(call quiet,FETCH) micromamba create --yes --quiet --channel conda-forge \
		--root-prefix $(READERS)/conda --prefix $(READERS)/python python=3.12 gunicorn

.PHONY: readers test-readers
readers: $(READERS)/pprof $(READERS)/node_modules/@memlab/heap-analysis $(READERS)/python/bin/gunicorn \
	$(if $(shell command -v promtool),,$(READERS)/bin/promtool)

test-readers:
	@tools/scripts/packages.sh readers
	@$(MAKE) --no-print-directory -j$$(nproc) COLLECTIONS='tools readers' readers selftests
	@selftests/run_kselftest.sh -b $(BUILD) -c readers
