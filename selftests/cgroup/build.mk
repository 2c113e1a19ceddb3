# SPDX-License-Identifier: MIT
# Preloaded programs under a real cgroup's limits. They run only in a guest.

LINKAGE.cgroup := preload
