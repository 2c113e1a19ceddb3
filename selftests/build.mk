# SPDX-License-Identifier: MIT
# The selftests. Every folder here but harness/ and vm/ is a collection, in which:
#
#   NAME.c, NAME.cc      is a test program, linked with the harness
#   NAME.sh              is a test script, if it is executable
#   support/*.c          are linked into each of the collection's test programs
#   helpers/NAME.c, .cc  is a program for tests to run, or a shared library if NAME starts with lib
#   settings             may give timeout=SECONDS for each program and script, and alone=NAME... for
#                        those that need a core free
#   build.mk             may set LINKAGE.COLLECTION, LINKAGE.COLLECTION/NAME or
#                        LINKAGE.COLLECTION/helpers/NAME, add to TEST_HELPERS, and set PART_FLAGS on
#                        objects and TEST_LDFLAGS on programs
#
# The linkages are shared (with libfallow.so; the default for tests), preload (the same, and run
# under libfallow-malloc.so), objects (with the library's objects, for white-box tests), static
# (with libfallow.a), world (shared, and with the heap collection's fixtures), inner-world
# (objects, likewise) and none (the default for helpers).
#
#   make test [COLLECTIONS='NAME...' | TESTS='COLLECTION:TEST...'] [TEST_JOBS=N]

TEST_BUILD := $(BUILD)/selftests
TEST_LIST := $(TEST_BUILD)/kselftest-list.txt
TEST_HELPERS :=
TEST_JOBS ?= $(if $(filter 1,$(shell nproc)),1,2)

ALL_COLLECTIONS := $(filter-out harness vm,$(notdir $(patsubst %/.,%,$(wildcard selftests/*/.))))
ifeq ($(LIBC),musl)
ALL_COLLECTIONS := host malloc pager
endif
COLLECTIONS ?= $(or $(sort $(foreach t,$(TESTS),$(firstword $(subst :, ,$(t))))),$(filter-out readers,$(ALL_COLLECTIONS)))

# An archive, so that a program gets only the parts that it calls.
HARNESS_OBJECTS := $(call objects,$(filter-out %/preload.c,$(wildcard selftests/harness/*.c)))
HARNESS := $(BUILD)/obj/selftests/harness.a
$(HARNESS): $(HARNESS_OBJECTS)
	$(call quiet,AR) rm -f $@ && $(AR) rcs $@ $^

include $(wildcard $(ALL_COLLECTIONS:%=selftests/%/build.mk))

# Without -fno-builtin the compiler removes or merges the very calls under test.
$(BUILD)/obj/selftests/%.o: ALL_CFLAGS += -fno-builtin -fPIC
$(BUILD)/obj/selftests/%.o: ALL_CXXFLAGS += -fno-builtin -fPIC

link_with.none :=
link_with.shared := $(STATELESS_OBJECTS) $(LIB_SHARED)
link_with.preload := $(call objects,selftests/harness/preload.c) $(link_with.shared)
link_with.objects := $(LIB_OBJECTS)
link_with.static := $(LIB_STATIC)
WORLD_OBJECTS := $(call objects,$(addprefix selftests/heap/support/,world.c list.c))
link_with.world := $(WORLD_OBJECTS) $(link_with.shared)
link_with.inner-world := $(WORLD_OBJECTS) $(LIB_OBJECTS)

TEST_LIBRARY := $(LIB_SHARED)
ifeq ($(LIBC),musl)
include selftests/musl.mk
endif

# These take a source file.
test_name = $(patsubst selftests/%,%,$(basename $(1)))
test_collection = $(word 2,$(subst /, ,$(1)))
test_linkage = $(or $(LINKAGE.$(test_name)),$(LINKAGE.$(test_collection)),shared)
test_inputs = $(call objects,$(wildcard selftests/$(test_collection)/support/*.c)) $(HARNESS) \
	$(link_with.$(test_linkage))
test_linker = $(if $(filter %.cc,$(1)),$(CXX),$(CC))
helper_is_library = $(filter lib%,$(notdir $(1)))
helper_path = $(TEST_BUILD)/$(test_name)$(if $(helper_is_library),.so)
helper_inputs = $(link_with.$(or $(LINKAGE.$(test_name)),none))

# SOURCE, TARGET, further inputs, the way up from TARGET to $(BUILD), further flags
define test_link_rule
$(2): $(call objects,$(1)) $(3)
	@mkdir -p $$(@D)
	$$(call quiet,LD) $(test_linker) $$(ALL_LDFLAGS) $(5) \
		$(if $(filter $(TEST_LIBRARY),$(3)),$(LINK_FIRST)) -o $$@ $$(filter %.o %.a %.so,$$^) \
		$(if $(filter $(TEST_LIBRARY),$(3)),-Xlinker -rpath -Xlinker '$$$$ORIGIN/$(4)') \
		$$(TEST_LDFLAGS)
endef

in_collections = $(sort $(wildcard $(foreach c,$(COLLECTIONS),$(addprefix selftests/$(c)/,$(1)))))
TEST_SOURCES := $(call in_collections,*.c *.cc)
# ktap.sh runs the last for any collection's scripts.
HELPER_SOURCES := $(sort $(call in_collections,helpers/*.c helpers/*.cc) \
	selftests/programs/helpers/granted_mode.c)
TEST_SCRIPTS := $(shell for script in $(call in_collections,*.sh); do \
	[ ! -x $$script ] || echo $$script; done)

ifeq ($(LIBC),musl)
TEST_SOURCES := $(filter-out $(MUSL_LEFT_OUT),$(TEST_SOURCES))
HELPER_SOURCES := $(filter $(MUSL_HELPERS),$(HELPER_SOURCES))
TEST_SCRIPTS :=
else
TEST_SOURCES := $(filter-out selftests/malloc/absent.c,$(TEST_SOURCES))
endif

ifneq ($(TESTS),)
TEST_SOURCES := $(foreach s,$(TEST_SOURCES), \
	$(if $(filter $(subst *,%,$(subst :,/,$(TESTS:%-static=%))),$(call test_name,$(s))),$(s)))
endif

# ThreadSanitizer must own malloc.
ifeq ($(SANITIZE),thread)
# A thread of Fallow's that retires just before the process exits is never joined.
export TSAN_OPTIONS := report_thread_leaks=0 $(TSAN_OPTIONS)
TEST_SOURCES := $(foreach s,$(TEST_SOURCES),$(if $(filter preload,$(call test_linkage,$(s))),,$(s)))
endif

TEST_PROGRAMS := $(addprefix $(TEST_BUILD)/,$(call test_name,$(TEST_SOURCES)))
TEST_HELPERS += $(foreach s,$(HELPER_SOURCES),$(call helper_path,$(s)))

$(foreach s,$(TEST_SOURCES),$(eval $(call test_link_rule,$(s), \
	$(TEST_BUILD)/$(call test_name,$(s)),$(call test_inputs,$(s)),../..)))
$(foreach s,$(HELPER_SOURCES),$(eval $(call test_link_rule,$(s),$(call helper_path,$(s)), \
	$(call helper_inputs,$(s)),../../..,$(if $(call helper_is_library,$(s)),-shared))))

ifeq ($(LIBC),musl)
STATIC_SOURCES := $(filter-out $(MUSL_DYNAMIC_ONLY),$(TEST_SOURCES))
TEST_PROGRAMS += $(patsubst %,$(TEST_BUILD)/%-static,$(call test_name,$(STATIC_SOURCES)))
$(foreach s,$(STATIC_SOURCES),$(eval $(call test_link_rule,$(s), \
	$(TEST_BUILD)/$(call test_name,$(s))-static,$(call static_inputs,$(s)),,-static)))
endif

$(TEST_LIST): FORCE
	@mkdir -p $(@D)
	@printf '%s\n' $(sort $(subst /,:,$(TEST_PROGRAMS:$(TEST_BUILD)/%=%) \
		$(TEST_SCRIPTS:selftests/%=%))) >$@

.PHONY: selftests test
selftests: all $(TEST_PROGRAMS) $(TEST_HELPERS) $(TEST_LIST)

# The build is a make of its own, so that it starts only once the packages are there.
test:
	@$(if $(filter glibc,$(LIBC)),tools/scripts/packages.sh test)
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) selftests
	@selftests/run_kselftest.sh -b $(BUILD) -j $(TEST_JOBS) $(TESTS:%=-t '%')
