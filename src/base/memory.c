#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/arith.h"

/* The number after `key` on the first line that starts with it, or `otherwise`. */
static int64_t read_number(const char *directory, const char *name, const char *key,
                           int64_t otherwise)
{
    char path[2 * PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return otherwise;
    int64_t result = otherwise;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end;
        int64_t number = strtoll(line + strlen(key), &end, 10);
        result = end == line + strlen(key) ? otherwise : number;
        break;
    }
    (void)fclose(file); /* Only read. */
    return result;
}

static double memory_room_v2(const char *group)
{
    int64_t used = read_number(group, "memory.current", "", 0) -
                   read_number(group, "memory.stat", "inactive_file ", 0) -
                   read_number(group, "memory.stat", "active_file ", 0);
    return (double)(read_number(group, "memory.max", "", INT64_MAX) - max64(used, 0));
}

static double memory_room_v1(const char *group)
{
    int64_t used = read_number(group, "memory.usage_in_bytes", "", 0) -
                   read_number(group, "memory.stat", "total_inactive_file ", 0) -
                   read_number(group, "memory.stat", "total_active_file ", 0);
    return (double)(read_number(group, "memory.limit_in_bytes", "", INT64_MAX) - max64(used, 0));
}

static double quota_of(int64_t time, int64_t period)
{
    return time > 0 && period > 0 ? (double)time / (double)period : INFINITY;
}

/* The file has the time, or "max", and then the period. */
static double quota_v2(const char *group)
{
    char time[32];
    int64_t microseconds = read_number(group, "cpu.max", "", 0);
    snprintf(time, sizeof time, "%lld ", (long long)microseconds);
    return quota_of(microseconds, read_number(group, "cpu.max", time, 0));
}

static double quota_v1(const char *group)
{
    return quota_of(read_number(group, "cpu.cfs_quota_us", "", 0),
                    read_number(group, "cpu.cfs_period_us", "", 0));
}

struct controller {
    const char *mark, *mount; /* In /proc/self/cgroup, and under /sys/fs/cgroup. */
    double (*limit)(const char *group);
};

/* A batch system sets the limit on the job, some levels above the process's own group. */
static double least_above(const char *root, const struct controller *controller, char *group)
{
    for (double least = INFINITY;;) {
        char directory[PATH_MAX];
        snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s%s", root, controller->mount,
                 group);
        least = fmin(least, controller->limit(directory));
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static double least_limit(const char *root, const struct controller *controllers, int count)
{
    double least = INFINITY;
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "r");
    if (!groups)
        return least;
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        for (const struct controller *kind = controllers; kind < controllers + count; kind++) {
            char *found = strstr(line, kind->mark);
            if (found)
                least = fmin(least, least_above(root, kind, found + strlen(kind->mark)));
        }
    }
    (void)fclose(groups); /* Only read. */
    return least;
}

int64_t memory_available_under(const char *root)
{
    static const struct controller controllers[] = {{"::", "", memory_room_v2},
                                                    {":memory:", "/memory", memory_room_v1}};
    double room =
        1024 * (double)read_number(root, "proc/meminfo", "MemAvailable:", INT64_C(1) << 52);
    return (int64_t)fmax(0, fmin(room, least_limit(root, controllers, COUNT_OF(controllers))));
}

double cpu_quota_under(const char *root)
{
    static const struct controller controllers[] = {{"::", "", quota_v2},
                                                    {":cpu:", "/cpu", quota_v1},
                                                    {":cpu,cpuacct:", "/cpu", quota_v1},
                                                    {":cpuacct,cpu:", "/cpu", quota_v1}};
    return least_limit(root, controllers, COUNT_OF(controllers));
}

const char *system_root(void)
{
    const char *root = getenv("HPLSCOPE_SYSTEM_ROOT");
    return root ? root : "";
}

int64_t memory_available(void)
{
    return memory_available_under(system_root());
}

int64_t memory_address_space_left(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= INT64_MAX)
        return INT64_MAX;
    return max64(0, (int64_t)limit.rlim_cur -
                        1024 * read_number("/proc/self", "status", "VmSize:", 0));
}
