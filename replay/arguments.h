/* What the commands' lines have in common. */
#ifndef HPLSCOPE_REPLAY_ARGUMENTS_H
#define HPLSCOPE_REPLAY_ARGUMENTS_H

#include <stdint.h>

#include "base/error.h"

/* Reads the value that getopt_long has just found for `flag`. */
bool take_number(const char *flag, int64_t low, int64_t high, int64_t *value, struct error *error);

/* Explains the ':' or '?' that getopt_long has just returned. Returns false. */
bool refuse_option(int code, char **argv, struct error *error);

/* Whether a source can only be HPL-GPU's: a file or a pipe that is no trace's anchor. */
bool is_foreign(const char *path);

#endif
