#include "replay/model/fit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* So much of a term's square must be its own, rather than a multiple of the other terms. */
#define LEAST_INDEPENDENCE 1e-4

/* A further term must leave no more than this share of the squared error. */
#define WORTHWHILE 0.95

/* A sample counts by 1 / seconds. Unweighted, a few long calls would decide everything; by relative
 * error, the many short ones would, which hardly matter to a run's time. */
void fit_add(struct fit *fit, struct terms terms, double seconds)
{
    if (!(seconds > 0) || !(terms.counts[0] > 0))
        return;
    for (int i = 0; i < TERM_LIMIT; i++) {
        for (int j = 0; j < TERM_LIMIT; j++)
            fit->products[i][j] += terms.counts[i] * terms.counts[j] / seconds;
        fit->totals[i] += terms.counts[i];
    }
    fit->seconds += seconds;
    fit->samples++;
}

/* Least squares with the terms whose bits are set. Returns the squared error; infinity if the terms
 * are not independent or one comes out negative. */
static double solve_with(const struct fit *fit, unsigned chosen, double solution[TERM_LIMIT])
{
    double rows[TERM_LIMIT][TERM_LIMIT + 1] = {0};
    for (int i = 0; i < TERM_LIMIT; i++) {
        memcpy(rows[i], fit->products[i], sizeof fit->products[i]);
        rows[i][TERM_LIMIT] = fit->totals[i];
    }
    for (int i = 0; i < TERM_LIMIT; i++) {
        if (!(chosen >> i & 1))
            continue;
        if (!(rows[i][i] > LEAST_INDEPENDENCE * fit->products[i][i]))
            return INFINITY;
        for (int other = 0; other < TERM_LIMIT; other++) {
            double factor = other == i ? 0 : rows[other][i] / rows[i][i];
            for (int j = 0; j <= TERM_LIMIT; j++)
                rows[other][j] -= factor * rows[i][j];
        }
    }
    double explained = 0;
    for (int i = 0; i < TERM_LIMIT; i++) {
        solution[i] = chosen >> i & 1 ? rows[i][TERM_LIMIT] / rows[i][i] : 0;
        if (solution[i] < 0)
            return INFINITY;
        explained += solution[i] * fit->totals[i];
    }
    return fmax(fit->seconds - explained, 1e-12 * fit->seconds);
}

void fit_solve(const struct fit *fit, struct cost *cost)
{
    if (fit->samples == 0)
        return;
    double least = INFINITY, explained = 0;
    for (unsigned chosen = 1; chosen < 1U << TERM_LIMIT; chosen += 2) {
        double solution[TERM_LIMIT];
        bool has_samples = chosen == 1 || __builtin_popcount(chosen) < fit->samples;
        double error = has_samples ? solve_with(fit, chosen, solution) : INFINITY;
        if (error < WORTHWHILE * least) {
            least = error;
            memcpy(cost->seconds, solution, sizeof solution);
        }
    }
    for (int i = 0; i < TERM_LIMIT; i++)
        explained += cost->seconds[i] * fit->totals[i];
    for (int i = 0; i < TERM_LIMIT; i++)
        cost->seconds[i] *= fit->seconds / explained;
    cost->scatter = sqrt(least / fit->seconds);
    snprintf(cost->source, sizeof cost->source, "fitted to %lld timings, scatter %.0f%%",
             (long long)fit->samples, 100 * cost->scatter);
}
