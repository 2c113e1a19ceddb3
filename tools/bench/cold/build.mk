# SPDX-License-Identifier: MIT
# The cold suite's one compiled program.

$(BUILD)/bench/cold/Records.class: tools/bench/cold/Records.java
	$(call quiet,JAVAC) javac -d $(@D) $<

.PHONY: bench-programs-cold
bench-programs-cold: bench-programs
	@:

ifneq ($(filter bench-programs-cold,$(MAKECMDGOALS)),)
bench-programs-cold: $(if $(BENCH_JDK),$(BUILD)/bench/cold/Records.class)
endif
