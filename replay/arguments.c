#include "replay/arguments.h"

#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/number.h"

bool take_number(const char *flag, int64_t low, int64_t high, int64_t *value, struct error *error)
{
    return (parse_integer(optarg, value) && *value >= low && *value <= high) ||
           fail(error, "%s: '%s' is not a whole number from %" PRId64 " to %" PRId64, flag, optarg,
                low, high);
}

bool refuse_option(int code, char **argv, struct error *error)
{
    if (code == ':')
        return fail(error, "%s needs a value", argv[optind - 1]);
    /* For --help=VALUE and the like, optopt is the long option's code, and no letter of the line.
     */
    if (optopt > 0 && optopt <= UCHAR_MAX && optopt != 'h')
        return fail(error, "-%c is not an option; --help lists them", optopt);
    return fail(error, "%s is not an option; --help lists them", argv[optind - 1]);
}

bool is_foreign(const char *path)
{
    struct stat status;
    const char *suffix = strrchr(path, '.');
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           !(suffix && strcmp(suffix, ".otf2") == 0);
}
