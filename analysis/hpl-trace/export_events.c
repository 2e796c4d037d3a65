#include <inttypes.h>
#include <string.h>

#include "analysis/hpl-trace/export.h"
#include "analysis/hpl-trace/output.h"
#include "base/json_file.h"

struct stream {
    FILE *file;
    const struct trace_facts *facts;
    struct selection selection;
};

static const char *const kind_names[] = {[KIND_FRAME] = "frame",
                                         [KIND_PHASE] = "phase",
                                         [KIND_KERNEL] = "kernel",
                                         [KIND_DETAIL] = "detail"};

static bool is_power(enum region region)
{
    return region == REGION_CPU_POWER || region == REGION_DRAM_POWER || region == REGION_GPU_POWER;
}

static bool is_simulated(const struct trace_facts *facts, int64_t run)
{
    const json_t *result = json_array_get(json_object_get(facts->results, "runs"), (size_t)run);
    return json_is_true(json_object_get(result, "simulated"));
}

static bool is_selected(const struct stream *stream, const struct trace_span *span)
{
    return (stream->selection.run < 0 || stream->selection.run == span->run) &&
           (stream->selection.events == EVENTS_ALL || region_kind(span->region) == KIND_PHASE ||
            is_power(span->region));
}

static bool has_counter(const struct stream *stream, const struct trace_span *span, int counter)
{
    return region_kind(span->region) == KIND_PHASE && span->counters &&
           !stream->facts->counters[counter].missing;
}

/* Region numbers may change between versions, so a kernel goes by its name. */
static const char *kernel_name(const struct trace_span *span)
{
    int64_t kernel = span->values[ATTRIBUTE_KERNEL];
    return kernel >= 0 && kernel < REGION_COUNT ? region_name((enum region)kernel) : "unknown";
}

static void write_row(void *context, const struct trace_span *span)
{
    const struct stream *stream = context;
    FILE *file = stream->file;
    if (!is_selected(stream, span))
        return;
    fprintf(file, "%d,", OUTPUT_FORMAT_VERSION);
    if (span->run >= 0)
        fprintf(file, "%" PRId64, span->run);
    fprintf(file, ",%d,%d,%s,%s,%s,%" PRId64 ",%" PRId64, span->location->rank,
            span->location->thread, kind_names[region_kind(span->region)],
            region_name(span->region), span->phase == REGION_COUNT ? "" : region_name(span->phase),
            span->begin, span->end);
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        if (i == ATTRIBUTE_RUN)
            continue;
        fputc_unlocked(',', file);
        if (span->has[i] && i == ATTRIBUTE_KERNEL)
            fputs(kernel_name(span), file);
        else if (span->has[i])
            fprintf(file, "%" PRId64, span->values[i]);
    }
    for (int i = 0; i < stream->facts->counter_count; i++) {
        fputc_unlocked(',', file);
        if (has_counter(stream, span, i))
            fprintf(file, "%" PRId64, span->counters[i]);
    }
    fputs(is_simulated(stream->facts, span->run) ? ",true\n" : ",false\n", file);
}

static void write_header(const struct stream *stream)
{
    fputs("format_version,run,rank,thread,kind,region,phase,begin_ns,end_ns", stream->file);
    for (int i = 0; i < ATTRIBUTE_COUNT; i++)
        if (i != ATTRIBUTE_RUN)
            fprintf(stream->file, ",%s", attribute_name(i));
    for (int i = 0; i < stream->facts->counter_count; i++) {
        fputc(',', stream->file);
        write_cell(stream->file, stream->facts->counters[i].name);
    }
    fputs(",simulated\n", stream->file);
}

/* Takes over the reference. A failed write shows when the file is closed. */
static void write_json(FILE *file, json_t *value)
{
    if (json_dumpf(json_checked(value), file, JSON_COMPACT | JSON_ENCODE_ANY) != 0 && !ferror(file))
        fatal("out of memory for JSON text");
    json_decref(value);
}

static void write_chrome_event(void *context, const struct trace_span *span)
{
    const struct stream *stream = context;
    FILE *file = stream->file;
    if (!is_selected(stream, span))
        return;
    fprintf(file, ",\n{\"name\":\"%s\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%.3f,",
            region_name(span->region), kind_names[region_kind(span->region)],
            span->location->rank + 1, (int)(span->location - stream->facts->locations) + 1,
            (double)span->begin * 1e-3);
    if (span->region == REGION_SUBMIT || span->region == REGION_PIVOTS ||
        span->region == REGION_RATIO || is_power(span->region))
        fputs("\"ph\":\"i\",\"s\":\"t\"", file);
    else
        fprintf(file, "\"ph\":\"X\",\"dur\":%.3f", (double)(span->end - span->begin) * 1e-3);
    fprintf(file, ",\"args\":{\"run\":%" PRId64, span->run);
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        if (span->has[i] && i == ATTRIBUTE_KERNEL)
            fprintf(file, ",\"kernel\":\"%s\"", kernel_name(span));
        else if (span->has[i] && i != ATTRIBUTE_RUN)
            fprintf(file, ",\"%s\":%" PRId64, attribute_name(i), span->values[i]);
    }
    for (int i = 0; i < stream->facts->counter_count; i++) {
        if (!has_counter(stream, span, i))
            continue;
        fputc(',', file);
        write_json(file, json_string(stream->facts->counters[i].name));
        fprintf(file, ":%" PRId64, span->counters[i]);
    }
    fputs("}}", file);
}

static void write_chrome_name(FILE *file, const char *what, int process, int thread, json_t *name)
{
    write_json(file, json_pack("{ss ss si si s{so}}", "name", what, "ph", "M", "pid", process,
                               "tid", thread, "args", "name", name));
}

/* Viewers take the ids for the kernel's, which are unique across processes and never zero. */
static void write_chrome_header(const struct stream *stream)
{
    bool simulated = false;
    for (size_t i = 0; i < json_array_size(json_object_get(stream->facts->results, "runs")); i++)
        simulated |= is_simulated(stream->facts, (int64_t)i);
    fprintf(stream->file,
            "{\"otherData\":{\"format_version\":%d,\"simulated\":%s},\"traceEvents\":[",
            OUTPUT_FORMAT_VERSION, simulated ? "true" : "false");
    for (int i = 0; i < stream->facts->location_count; i++) {
        const struct trace_location *location = &stream->facts->locations[i];
        fputs(i > 0 ? ",\n" : "\n", stream->file);
        if (location->thread == 0) {
            write_chrome_name(stream->file, "process_name", location->rank + 1, i + 1,
                              json_sprintf("rank %d (%s)%s", location->rank, location->host,
                                           simulated ? " SIMULATED" : ""));
            fputs(",\n", stream->file);
        }
        write_chrome_name(stream->file, "thread_name", location->rank + 1, i + 1,
                          json_string(location->name));
    }
}

struct format {
    void (*header)(const struct stream *stream);
    void (*event)(void *context, const struct trace_span *span);
    const char *footer;
};

static bool export_stream(const struct source *source, struct selection selection,
                          struct format format, const char *path, struct error *error)
{
    struct stream stream = {output_open(path, error), source->facts, selection};
    if (!stream.file)
        return false;
    format.header(&stream);
    bool read =
        selection.events == EVENTS_NONE || source_visit(source, format.event, &stream, error);
    fputs(format.footer, stream.file);
    return output_close(stream.file, path, error) && read;
}

bool export_events(const struct source *source, struct selection selection, const char *path,
                   struct error *error)
{
    return export_stream(source, selection, (struct format){write_header, write_row, ""}, path,
                         error);
}

bool export_chrome(const struct source *source, struct selection selection, const char *path,
                   struct error *error)
{
    struct format chrome = {write_chrome_header, write_chrome_event, "\n]}\n"};
    return export_stream(source, selection, chrome, path, error);
}
