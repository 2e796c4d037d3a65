/* Stacks the sources of settings, and checks what no single one of them can. */
#include "app/input/input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "app/input/sources.h"
#include "base/arith.h"

enum { FILE_SIZE_LIMIT = 1 << 20, RUN_LIMIT = 100000 };

enum layer { LAYER_BUILD = 1, LAYER_DAT, LAYER_CONF, LAYER_ENVIRONMENT, LAYER_COMMAND_LINE };

bool input_read_file(struct input_file *file, struct error *error)
{
    if (!file->path)
        return true;
    FILE *stream = fopen(file->path, "rb");
    if (!stream && errno == ENOENT && file->optional)
        return true;
    if (!stream)
        return fail(error, "cannot read %s: %s%s", file->path, strerror(errno),
                    strcmp(file->path, "HPL.dat") == 0
                        ? "; name an input file, or give a matrix order, as in -N 8000"
                        : "");
    char *text = allocate(FILE_SIZE_LIMIT + 1, 1);
    size_t size = fread(text, 1, FILE_SIZE_LIMIT + 1, stream);
    int fault = ferror(stream) ? errno : 0;
    fclose(stream);
    if (fault || size > FILE_SIZE_LIMIT) {
        free(text);
        return fail(error, "cannot read %s: %s", file->path,
                    fault ? strerror(fault) : "it is larger than the limit of 1 MiB");
    }
    file->text = reallocate(text, size + 1, 1);
    file->size = (int64_t)size;
    return true;
}

void input_free(struct input *input)
{
    free(input->dat.text);
    free(input->conf.text);
    free(input->node_perf.text);
    input->dat.text = input->conf.text = input->node_perf.text = NULL;
}

/* Copies one word without its quotes, as a shell would, and returns what follows it. */
static const char *copy_word(const char *text, char *word)
{
    char quote = '\0';
    for (; *text && (quote || !strchr(" \t\n", *text)); text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *word++ = *text;
    }
    *word = '\0';
    return text + (*text != '\0');
}

static bool apply_build_defaults(struct option_layers *layers, const char *text,
                                 struct error *error)
{
    char *word = allocate(strlen(text) + 1, 1);
    bool done = true;
    while (done && *text) {
        text = copy_word(text, word);
        const char *definition = strncmp(word, "-D", 2) == 0 ? word + 2 : word;
        if (*definition)
            done = apply_definition(layers, definition, error);
    }
    free(word);
    return done || fail(error, "HPL_DEFS, given to make: %s", error->text);
}

static bool apply_layer(struct option_layers *layers, const struct input *input,
                        const struct input_reader *reader, struct error *error)
{
    switch (layers->current) {
    case LAYER_BUILD:
        return !reader->build_defaults ||
               apply_build_defaults(layers, reader->build_defaults, error);
    case LAYER_DAT:
        return (!input->dat.text || apply_hpl_dat(layers, &input->dat, error)) &&
               (!input->node_perf.text ||
                apply_node_perf(layers, &input->node_perf, reader, error));
    case LAYER_CONF:
        return !input->conf.text || apply_conf(layers, &input->conf, reader, error);
    case LAYER_ENVIRONMENT:
        return options_apply_environment(layers, error);
    default:
        return apply_command_line(layers, input, error);
    }
}

static bool pair_grids(struct list *p, struct list *q, struct error *error)
{
    struct list *shorter = p->count < q->count ? p : q;
    int count = (int)max64(p->count, q->count);
    if (shorter->count > 1 && shorter->count < count)
        return fail(error,
                    "-P has %d values and -Q has %d; give as many of each, or one for all grids",
                    p->count, q->count);
    while (shorter->count > 0 && shorter->count < count)
        shorter->values[shorter->count++] = shorter->values[0];
    return true;
}

static bool check_run_count(const struct settings *settings, struct error *error)
{
    const struct list *const lists[] = {
        &settings->nb,       settings->p.count ? &settings->p : &settings->q,
        &settings->pfact,    &settings->nbmin,
        &settings->ndiv,     &settings->rfact,
        &settings->bcast,    &settings->depth,
        &settings->lookahead};
    int64_t runs = settings->n.count;
    for (int i = 0; i < COUNT_OF(lists); i++)
        runs *= max64(1, lists[i]->count);
    if (runs == 0)
        return fail(error, "no matrix order is given; name an input file, or use -N");
    if (runs > RUN_LIMIT)
        return fail(error,
                    "the lists combine to %" PRId64 " runs, and the limit is %d; shorten them",
                    runs, RUN_LIMIT);
    return true;
}

/* In HPL.dat, a count of 1 before "1 64 128" is a slip that costs hours. */
static void warn_of_tiny_blocks(const struct settings *settings, const char *path)
{
    int64_t n = 0, nb = 0;
    for (int i = 0; i < settings->n.count; i++)
        n = max64(n, settings->n.percent[i] > 0 ? INT32_MAX : settings->n.values[i]);
    for (int i = 0; i < settings->nb.count; i++)
        nb = max64(nb, settings->nb.values[i]);
    if (nb > 0 && nb < 8 && n >= 1000)
        warn("%s: NB=%" PRId64 " is the largest block size in use, and will be very slow; 128 to "
             "512 is usual (values beyond the number of NBs are ignored)",
             path, nb);
}

bool check_hybrid(const struct hybrid_settings *hybrid, struct error *error)
{
    if (hybrid->tune0 > hybrid->tune1)
        return fail(error,
                    "HPL_TUNE0 is %" PRId64 ", and can be at most HPL_TUNE1, which is %" PRId64,
                    hybrid->tune0, hybrid->tune1);
    for (int i = 0; i < hybrid->used_tile.count; i++)
        if (hybrid->used_tile.values[i] > (double)hybrid->tile)
            return fail(
                error,
                "HPL_USED_TILE (-H) is %.0f, and can be at most HPL_TILE (-h), which is %" PRId64,
                hybrid->used_tile.values[i], hybrid->tile);
    return true;
}

static bool check_widths(const struct width_settings *widths, struct error *error)
{
    const struct list *thresholds = &widths->thresholds;
    if (thresholds->count != widths->multipliers.count)
        return fail(error,
                    "HPL_NB_MULTIPLIER has %d values and HPL_NB_MULTIPLIER_THRESHOLD has %d; give "
                    "as many of each",
                    widths->multipliers.count, thresholds->count);
    for (int i = 1; i < thresholds->count; i++)
        if (thresholds->values[i] >= thresholds->values[i - 1])
            return fail(error,
                        "HPL_NB_MULTIPLIER_THRESHOLD: %" PRId64 " follows %" PRId64
                        " and would never apply; list the largest first",
                        thresholds->values[i], thresholds->values[i - 1]);
    return true;
}

static bool check_controls(const struct settings *settings, struct error *error)
{
    if (settings->node_speed != AUTOMATIC && settings->node_speed < LEAST_NODE_SPEED)
        return fail(error, "HPL_NODE_SPEED is %g; use a number from %g to 1", settings->node_speed,
                    LEAST_NODE_SPEED);
    if (settings->start_percentage == 100)
        return fail(error, "HPL_START_PERCENTAGE is 100, which leaves nothing; use less");
    bool is_partial = settings->start_percentage > 0 || settings->end_column > 0;
    if (settings->timing.burn_in > 0 && (is_partial || !settings_want_check(settings)))
        return fail(error, "--burn-in looks for wrong results, and %s; take that setting out",
                    is_partial ? "HPL_START_PERCENTAGE or HPL_END_N leaves no solution to check"
                    : settings->threshold <= 0
                        ? "a threshold of 0 or less turns the check off"
                        : "HPL_FASTINIT or HPL_FASTRAND=1 turns the check off");
    return check_widths(&settings->widths, error);
}

/* In HPL-GPU, 2b is what mode 2 does in a build with HPL_LOOKAHEAD_2B. */
static void take_mode_2b(struct list *modes, bool quiet)
{
    bool used = false;
    if (modes->count == 0)
        modes->values[modes->count++] = LOOKAHEAD_2B;
    for (int i = 0; i < modes->count; i++) {
        if (modes->values[i] == LOOKAHEAD_2)
            modes->values[i] = LOOKAHEAD_2B;
        used |= modes->values[i] >= LOOKAHEAD_2B;
    }
    if (!used && !quiet)
        warn("HPL_LOOKAHEAD_2B has no effect in lookahead modes 0 and 1");
}

bool input_resolve(const struct input *input, const struct input_reader *reader,
                   struct settings *settings, struct error *error)
{
    options_set_defaults(settings);
    struct option_layers layers = {.settings = settings, .quiet = reader->rank != 0};
    for (layers.current = LAYER_BUILD; layers.current <= LAYER_COMMAND_LINE; layers.current++)
        if (!apply_layer(&layers, input, reader, error))
            return false;
    /* Whoever names a file for the results means them to go there. */
    if (options_layer_of(&layers, "HPL_OUTPUT_FILE") > options_layer_of(&layers, "HPL_OUTPUT"))
        settings->output = OUTPUT_FILE;
    if (options_layer_of(&layers, "HPL_NB") == LAYER_DAT && !layers.quiet)
        warn_of_tiny_blocks(settings, input->dat.path);
    settings->machine.devices_may_lack = options_layer_of(&layers, "HPL_DEVICES") <= LAYER_CONF;
    if (settings->lookahead_2b)
        take_mode_2b(&settings->lookahead, layers.quiet);
    return check_hybrid(&settings->hybrid, error) && check_controls(settings, error) &&
           pair_grids(&settings->p, &settings->q, error) && check_run_count(settings, error);
}
