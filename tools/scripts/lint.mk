# SPDX-License-Identifier: MIT
# make lint: layout, the direction of includes, cycles among modules, the shell scripts, Python, and
# a build without a warning: by gcc, and with the tests too by clang under clang-tidy. Each step is
# also a target.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

lint_find = $(sort $(shell find $(wildcard lib uffd numa tools selftests Documentation) \
	-type f $(1)))
LINT_SOURCES = $(call lint_find,-name '*.c' -o -name '*.cc')
LINT_PYTHON = $(filter-out $(shell grep -v '^[^a-z]' tools/scripts/python-unlinted.txt), \
	$(call lint_find,-name '*.py'))
LINT_STEPS := lint-format lint-includes lint-cycles lint-shell lint-python lint-gcc lint-clang

# The checksum is one of the flags, so that a change to the checks has every file checked again.
LINT_TIDY_FLAGS = -DLINT_CHECKS=$(shell cat .clang-tidy $(call lint_find,-name .clang-tidy) | \
	cksum | cut -d' ' -f1)

.PHONY: lint $(LINT_STEPS) lint-objects
lint:
	@tools/scripts/packages.sh lint
	@$(MAKE) --no-print-directory --keep-going --output-sync=line \
		$(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(LINT_STEPS)

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(LINT_SOURCES) $(call lint_find,-name '*.h')

lint-includes:
	@tools/scripts/check-includes.sh

lint-cycles: all
	@tools/scripts/check-cycles.sh $(BUILD)/obj

lint-shell:
	@shellcheck --external-sources .ci/run $(call lint_find,-name '*.sh' -o -name '*.post*')

lint-python:
	@flake8 $(LINT_PYTHON)
	@mypy --cache-dir $(BUILD)/mypy $(filter-out selftests/%,$(LINT_PYTHON))

lint-gcc:
	@$(MAKE) BUILD=$(BUILD)/lint-gcc WERROR=1 CC=gcc CXX=g++ CFLAGS=-O2 CXXFLAGS=-O2 \
		LINT_SKIP=selftests/% lint-objects

lint-clang:
	@$(MAKE) BUILD=$(BUILD)/lint-clang WERROR=1 CHECK=1 CPPFLAGS=$(LINT_TIDY_FLAGS) \
		CFLAGS=-O0 CXXFLAGS=-O0 \
		CC='tools/scripts/tidy-cc.sh $(CLANG_TIDY) clang' \
		CXX='tools/scripts/tidy-cc.sh $(CLANG_TIDY) clang++' lint-objects

ifneq ($(filter lint-objects,$(MAKECMDGOALS)),)
lint-objects: all $(call objects,$(filter-out $(LINT_SKIP),$(LINT_SOURCES)))
endif
