/* OpenBLAS's row swaps, to compare ours with. CBLAS has none, so a file of cblas/ is chosen. */
#ifndef HPLSCOPE_REPLAY_LIBRARY_SWAP_H
#define HPLSCOPE_REPLAY_LIBRARY_SWAP_H

#include "base/error.h"
#include "op/op.h"

/* Fails in a build with another BLAS. */
bool library_swap_check(struct error *error);

/* Runs a LASWP, and returns the seconds of the library's call alone. */
double library_swap_run(const struct op *op);

#endif
