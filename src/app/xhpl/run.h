/* One run: a line of the results. */
#ifndef HPLSCOPE_APP_XHPL_RUN_H
#define HPLSCOPE_APP_XHPL_RUN_H

#include "app/xhpl/residual.h"
#include "lu/lu.h"

struct world;

enum run_status {
    RUN_PLANNED,
    RUN_PASSED,
    RUN_FAILED,
    RUN_UNCHECKED,
    RUN_SKIPPED,
    RUN_STATUS_COUNT
};

struct run {
    int64_t n, nb, p, q;
    bool column_major;
    const struct settings *settings;
    int64_t original; /* Its place in the campaign or, in a burn-in, that of the run it repeats. */
    double *shares;   /* By process column; NULL if they are equal. The campaign owns them. */
    struct range factored; /* The columns; all, unless the policy leaves panels out. */
    struct lu_options options;
    const char *why_on_host; /* For a run with devices whose matrix does not live on them. */

    enum run_status status;
    char *reason; /* Why it is skipped. */
    double seconds, paused_seconds;
    double generation_seconds, verification_seconds;
    double started, ended; /* Unix times. */
    bool checked;
    struct residual residual;
    struct offload_report offload; /* Of all ranks together. */
};

static inline struct blocking run_blocking(const struct run *run)
{
    return (struct blocking){run->nb, &run->settings->widths, run->shares};
}

int64_t run_widest_block(const struct run *run);

void run_skip(struct run *run, const char *reason);

/* Generates, solves and checks. Collective over the grid; all its ranks get the outcome. */
void run_execute(struct run *run, int64_t index, const struct world *world, const struct grid *grid,
                 struct engine *engine);

/* What the engine is to be ready for on a rank with this many rows and columns. */
struct workload run_workload(const struct run *run, int64_t rows, int64_t columns,
                             int64_t device_bytes);

static inline bool run_is_to_be_checked(const struct run *run)
{
    return settings_want_check(run->settings) && schedule_is_whole(&run->options.policy);
}

static inline bool run_is_solved(const struct run *run)
{
    return run->status != RUN_PLANNED && run->status != RUN_SKIPPED;
}

/* Counts only the flops that were done. */
double run_flops(const struct run *run);
double run_gflops(const struct run *run);

/* The measured share of the update's flops that devices did. */
double run_device_share(const struct run *run);

/* netlib's code for the variant, such as WR11R2C16. */
struct variant_code {
    char text[48];
};
struct variant_code run_variant(const struct run *run);

#endif
