# SPDX-License-Identifier: MIT
# What real programs do to an allocator and its pager, under the real preload.

LINKAGE.host := preload
LINKAGE.host/linked := world
LINKAGE.host/standing := shared
LINKAGE.host/helpers/libcarrier := static
LINKAGE.host/helpers/static_host := static

$(addprefix $(TEST_BUILD)/host/helpers/,early_host dlopen_host static_host): $(HARNESS)
$(TEST_BUILD)/host/helpers/libcarrier.so: TEST_LDFLAGS := -Wl,-Bsymbolic
$(TEST_BUILD)/host/helpers/plugin_host: $(HARNESS) $(STATELESS_OBJECTS)
$(TEST_BUILD)/host/helpers/libopener.so: TEST_LDFLAGS := -Wl,--enable-new-dtags,-rpath,'$$ORIGIN'
