/* SPDX-License-Identifier: MIT */
/* Checks premarking against what marking with the threads stopped would find. */
#ifndef FALLOW_LIBGC_SPACE_RETRACE_H
#define FALLOW_LIBGC_SPACE_RETRACE_H

/* In the last stop of a full collection, once marking is complete. It aborts if a cell has been missed. */
void cell_retrace_check_marks(void);

#endif
