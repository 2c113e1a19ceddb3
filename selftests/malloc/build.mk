# SPDX-License-Identifier: MIT
# The allocator as its callers see it. What needs no standard name goes through fallow_malloc()
# and kin, and so runs under ThreadSanitizer too.

$(foreach name,family extras options operators replaced local_cxx settings absent, \
	$(eval LINKAGE.malloc/$(name) := preload))

$(call objects,selftests/malloc/operators.cc): PART_FLAGS := -fsized-deallocation
$(call objects,selftests/malloc/replaced.cc): PART_FLAGS := -fsized-deallocation \
	$(if $(findstring clang,$(CXX)),,-Wno-sized-deallocation)

# The loader ignores a setuid program's preloads and its $ORIGIN.
LINKAGE.malloc/setuid := static
