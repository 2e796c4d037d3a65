#include "replay/library_swap.h"

#include <cblas.h>
#include <stdlib.h>

#include "base/clock.h"

/* LAPACK's, which OpenBLAS has without a header of this form. */
void dlaswp_(const blasint *n, double *a, const blasint *lda, const blasint *k1, const blasint *k2,
             const blasint *pivots, const blasint *increment);

bool library_swap_check(struct error *error)
{
    (void)error;
    return true;
}

double library_swap_run(const struct op *op)
{
    blasint count = (blasint)op->index.rows, one = 1;
    blasint *pivots = allocate((size_t)count, sizeof *pivots);
    for (blasint i = 0; i < count; i++)
        pivots[i] = (blasint)view_indices(op->index)[i] + 1;
    int64_t begin = clock_nanoseconds();
    dlaswp_(&(blasint){(blasint)op->c.columns}, view_values(op->c),
            &(blasint){(blasint)op->c.stride}, &one, &count, pivots, &one);
    int64_t end = clock_nanoseconds();
    free(pivots);
    return (double)(end - begin) * 1e-9;
}
