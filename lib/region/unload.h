/* SPDX-License-Identifier: MIT */
/* Gives the region layer's address space back when the plug-in that holds it is unloaded. */
#ifndef FALLOW_REGION_UNLOAD_H
#define FALLOW_REGION_UNLOAD_H

/* Nothing will call the layer again. If anything but its own tables is in use, only free units go. */
void unload_regions(void);

#endif
