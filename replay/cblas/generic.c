#include "replay/library_swap.h"

bool library_swap_check(struct error *error)
{
    return fail(error, "--swap: this build has another BLAS than openblas; use ours or reference");
}

double library_swap_run(const struct op *op)
{
    (void)op;
    fatal("this build has no OpenBLAS");
}
