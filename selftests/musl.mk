# SPDX-License-Identifier: MIT
# How selftests/build.mk links on musl. Each test is built twice: as NAME, and as NAME-static.

# These test glibc's extra functions or its loader, or need a C++ runtime or a collector.
MUSL_LEFT_OUT := %.cc $(addprefix selftests/malloc/,extras.c options.c local_cxx.c) \
	$(addprefix selftests/host/,linked.c loader.c marks.c plugins.c unloading.c wrapped.c)

# These open or preload a library.
MUSL_DYNAMIC_ONLY := selftests/host/fork.c
MUSL_HELPERS := $(addprefix selftests/host/helpers/,libatfork.c libpython.c)

$(BUILD)/obj/selftests/%.o: ALL_CPPFLAGS += -include selftests/harness/musl.h

# The preload stands in for libfallow.so. After the C library it replaces nothing, unless it is preloaded.
TEST_LIBRARY := $(LIB_PRELOAD)
link_with.shared := $(STATELESS_OBJECTS) $(LIB_PRELOAD)
link_with.preload := $(call objects,selftests/harness/preload.c) $(link_with.shared)
link_with.static := $(LIB_MALLOC_STATIC)
LINK_FIRST := -Wl,--no-as-needed -lc

# musl gives a constructor no environment, so white-box tests start through an instance too.
link_with.objects := $(BUILD)/obj/instance-tests.o
$(call objects,uffd/lazy.c): PART_FLAGS := $(LIB_FLAGS)
$(link_with.objects): $(PROGRAM_START) $(call objects,lib/malloc/preload/musl/absent.c uffd/lazy.c) \
		$(LIB_OBJECTS) $(INSTANCE_SCRIPTS)
	$(link_instance)

static_inputs = $(patsubst $(LIB_PRELOAD),$(LIB_MALLOC_STATIC),$(test_inputs))
