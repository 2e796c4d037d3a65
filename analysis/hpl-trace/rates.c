#include "analysis/hpl-trace/rates.h"

#include <string.h>

#include "base/json_file.h"

static const struct {
    const char *name, *counter, *per; /* Per nanosecond of a thread, if `per` is NULL. */
    double scale;
} rates[] = {
    {"instructions/cycle", "PAPI_TOT_INS", "PAPI_TOT_CYC", 1},
    {"GHz", "PAPI_TOT_CYC", NULL, 1},
    {"Gflop/s/thread", "PAPI_DP_OPS", NULL, 1},
    {"flops/cycle", "PAPI_DP_OPS", "PAPI_TOT_CYC", 1},
    {"L3 misses/1000 ins", "PAPI_L3_TCM", "PAPI_TOT_INS", 1000},
    {"TLB misses/1000 ins", "PAPI_TLB_DM", "PAPI_TOT_INS", 1000},
    {"% on a core", "perf::TASK-CLOCK", NULL, 100},
};

/* Zero if it did not count. */
static double count_of(const struct run_profile *run, const struct trace_facts *facts,
                       const char *name, int phase, bool *found)
{
    for (int i = 0; i < facts->counter_count; i++)
        if (!facts->counters[i].missing && strcmp(facts->counters[i].name, name) == 0)
            return (double)run->total.counters[phase][i];
    *found = false;
    return 0;
}

json_t *rates_json(const struct run_profile *run, const struct trace_facts *facts)
{
    json_t *all = json_object();
    for (int i = 0; i < COUNT_OF(rates); i++) {
        json_t *phases = json_object();
        for (int phase = 0; phase < REGION_COUNT; phase++) {
            bool found = true;
            double count = count_of(run, facts, rates[i].counter, phase, &found);
            double per = rates[i].per ? count_of(run, facts, rates[i].per, phase, &found)
                                      : (double)run->total.counted_time[phase];
            if (found && per > 0)
                json_put(phases, phase_name(phase), json_real(rates[i].scale * count / per));
        }
        if (json_object_size(phases) > 0)
            json_put(all, rates[i].name, phases);
        else
            json_decref(phases);
    }
    return all;
}
