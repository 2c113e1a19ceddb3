# SPDX-License-Identifier: MIT
# White-box tests, linked with the objects of the library.

LINKAGE.pager := objects
