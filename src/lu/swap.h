/* Applying a panel's pivots to the columns on its right. */
#ifndef HPLSCOPE_LU_SWAP_H
#define HPLSCOPE_LU_SWAP_H

#include "lu/state.h"

/* These submit their work and return. */
void swap_in_place(struct lu *lu, const struct action *action);
void swap_gather(struct lu *lu, const struct action *action);
void swap_scatter(struct lu *lu, const struct action *action);

/* This rank's pivot rows, counted from its first row of the panel. */
struct view swap_far_rows(const struct lu *lu, const struct action *action);

/* Blocks. Collective over the process column. */
void swap_exchange(struct lu *lu, const struct action *action);

/* Stores in the trace the pivots that were on the device when their swaps were submitted. */
void swap_record_late_pivots(struct lu *lu);

#endif
