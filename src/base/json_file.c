#include "base/json_file.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"

static bool print_to(FILE *file, const json_t *json)
{
    return json_dumpf(json, file, JSON_INDENT(1) | JSON_REAL_PRECISION(16)) == 0 &&
           fputc('\n', file) != EOF && fflush(file) == 0;
}

static bool write_to(const char *path, const json_t *json)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool written = print_to(file, json);
    return fclose(file) == 0 && written;
}

/* Stdout or stderr, if the path leads to the same file; else NULL. */
static FILE *standard_stream_at(const char *path)
{
    FILE *const streams[] = {stdout, stderr};
    struct stat named, opened;
    for (int i = 0; i < COUNT_OF(streams); i++)
        if (stat(path, &named) == 0 && fstat(fileno(streams[i]), &opened) == 0 &&
            named.st_dev == opened.st_dev && named.st_ino == opened.st_ino)
            return streams[i];
    return NULL;
}

static bool is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           (!S_ISREG(status.st_mode) || standard_stream_at(path));
}

bool json_file_checkpoint(const char *path, const json_t *json, struct error *error)
{
    return is_stream(path) || json_file_replace(path, json, error);
}

bool json_file_replace(const char *path, const json_t *json, struct error *error)
{
    if (is_stream(path)) {
        FILE *standard = standard_stream_at(path);
        return (standard ? print_to(standard, json) : write_to(path, json)) ||
               fail(error, "cannot write %s: %s", path, strerror(errno));
    }
    char resolved[PATH_MAX], draft[PATH_MAX + 32];
    const char *target = realpath(path, resolved) ? resolved : path; /* Keeps a link a link. */
    snprintf(draft, sizeof draft, "%s.%ld.part", target, (long)getpid());
    if (write_to(draft, json) && rename(draft, target) == 0)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    (void)unlink(draft); /* It may never have been made. */
    return false;
}

json_t *json_checked(json_t *value)
{
    if (!value)
        fatal("cannot build a JSON value: out of memory, or text that is not UTF-8");
    return value;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, json_checked(value)) != 0)
        fatal("cannot add \"%s\" to a JSON object", key);
}

void json_push(json_t *array, json_t *value)
{
    if (json_array_append_new(array, json_checked(value)) != 0)
        fatal("cannot extend a JSON array");
}

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}
