/* hpl-trace: explains, compares, exports and checks traces. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "analysis/hpl-trace/check.h"
#include "analysis/hpl-trace/diff.h"
#include "analysis/hpl-trace/output.h"
#include "analysis/hpl-trace/request.h"
#include "analysis/hpl-trace/summary.h"
#include "base/json_file.h"

static bool has_run(const struct trace_facts *facts, const char *path, int64_t run,
                    struct error *error)
{
    int64_t count = (int64_t)json_array_size(json_object_get(facts->results, "runs"));
    return run < count ||
           fail(error, "--run %" PRId64 ": %s holds %" PRId64 " run%s, counted from 0", run, path,
                count, count == 1 ? "" : "s");
}

static bool read_profile(struct profile *profile, const struct request *request, int which,
                         struct error *error)
{
    return profile_read(profile, request->traces[which], error) &&
           has_run(profile->facts, profile->path, request->runs[which], error);
}

/* Takes over the reference. */
static bool save_answer(const struct request *request, json_t *answer, struct error *error)
{
    bool saved = !request->json_file || json_file_replace(request->json_file, answer, error);
    json_decref(answer);
    return saved;
}

static bool summarise(const struct request *request, const struct profile *profile,
                      struct error *error)
{
    json_t *summary = summary_json(profile, request->runs[0]);
    summary_print(summary);
    return save_answer(request, summary, error);
}

static bool compare(const struct request *request, const struct profile *a, const struct profile *b,
                    struct error *error)
{
    bool all = request->runs[0] < 0;
    if (all && a->run_count != b->run_count)
        return fail(error,
                    "the traces hold %" PRId64 " and %" PRId64 " runs; choose a pair, as in "
                    "--run 0,0",
                    a->run_count, b->run_count);
    json_t *pairs = json_array();
    for (int64_t i = 0; i < (all ? a->run_count : 1); i++) {
        int64_t a_run = all ? i : request->runs[0], b_run = all ? i : request->runs[1];
        if (a->runs[a_run].threads == 0 || b->runs[b_run].threads == 0) {
            warn("run %" PRId64 " of A or run %" PRId64 " of B was not solved", a_run, b_run);
            continue;
        }
        json_t *pair = diff_json(a, a_run, b, b_run);
        if (json_array_size(pairs) > 0)
            printf("\n");
        diff_print(pair);
        json_push(pairs, pair);
    }
    if (json_array_size(pairs) == 0) {
        json_decref(pairs);
        return fail(error, "there is no pair of solved runs to compare");
    }
    json_t *answer = json_pack("{si so}", "format_version", OUTPUT_FORMAT_VERSION, "pairs", pairs);
    return save_answer(request, json_checked(answer), error);
}

static bool exports_one_file(const struct request *request)
{
    if (request->command != COMMAND_EXPORT)
        return false;
    const char *suffix = strrchr(request->output, '.');
    return request->chrome || (suffix && strcasecmp(suffix, ".csv") == 0);
}

/* The commands that need the totals of a whole trace. */
static enum exit_code run_on_profile(const struct request *request, struct error *error)
{
    struct profile a, b = {0};
    bool done = read_profile(&a, request, 0, error);
    if (done && request->command == COMMAND_SUMMARY)
        done = summarise(request, &a, error);
    else if (done && request->command == COMMAND_DIFF)
        done = read_profile(&b, request, 1, error) && compare(request, &a, &b, error);
    else if (done)
        done = export_tables(&a, (struct selection){request->runs[0], request->events},
                             request->output, error);
    profile_free(&a);
    profile_free(&b);
    return done ? EXIT_PASSED : EXIT_CANNOT;
}

/* The commands that only pass the events by. */
static enum exit_code run_on_events(const struct request *request, struct error *error)
{
    const char *path = request->traces[0];
    struct selection selection = {request->runs[0], request->events};
    struct source source;
    enum exit_code code = EXIT_CANNOT;
    bool opened = source_open(&source, path, error);
    if (opened && request->command == COMMAND_CHECK && !source.reader)
        fail(error, "%s is a log of HPL-GPU; check takes a trace", path);
    else if (opened && request->command == COMMAND_CHECK)
        code = check_trace(source.reader, path) ? EXIT_PASSED : EXIT_CHECK_FAILED;
    else if (opened && has_run(source.facts, path, selection.run, error) &&
             (request->chrome ? export_chrome : export_events)(&source, selection, request->output,
                                                               error))
        code = EXIT_PASSED;
    source_close(&source);
    return code;
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* A file size limit is then a failed write like any other. */
    struct request request;
    struct error error;
    enum exit_code code = EXIT_PASSED;
    if (!request_parse(&request, argc, argv, &error))
        code = EXIT_CANNOT;
    else if (request.command == COMMAND_CHECK || exports_one_file(&request))
        code = run_on_events(&request, &error);
    else if (request.command != COMMAND_NONE)
        code = run_on_profile(&request, &error);
    if (code != EXIT_CANNOT && !output_close(stdout, "standard output", &error))
        code = EXIT_CANNOT;
    if (code == EXIT_CANNOT)
        complain("%s", error.text);
    return code;
}
