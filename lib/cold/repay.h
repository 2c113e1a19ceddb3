/* SPDX-License-Identifier: MIT */
/* Keeps a child within the allowance of its loan. */
#ifndef FALLOW_COLD_REPAY_H
#define FALLOW_COLD_REPAY_H

/* If the loan is overdrawn, settles one unit's borrowed pages: the unchanged are dropped, and the rest are kept. */
void repay_step(void);

#endif
