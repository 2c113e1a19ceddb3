# SPDX-License-Identifier: MIT
# Placement. Most of these need several nodes: `make test-vm COLLECTIONS=numa` provides them.

LINKAGE.numa := preload
LINKAGE.numa/lists := objects
LINKAGE.numa/linked := shared
LINKAGE.numa/spaces := shared
