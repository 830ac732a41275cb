#include "src/machine/quota.h"

#include "src/core/arith.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* A file's first or second word as a number. Anything else, such as "max", gives 0. */
static int64_t read_number(const char *folder, const char *name, bool second)
{
    char text[64] = "", *rest = NULL;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    bool got = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    int64_t first = got ? strtoll(text, &rest, 10) : 0;
    return got && second ? strtoll(rest, NULL, 10) : first;
}

/* The tightest limit of a group and those above it, up to the mount point that starts its path. */
static int64_t cores_of_group(char *folder, size_t mount_length, bool version_2)
{
    int64_t cores = INT_MAX;
    for (char *end = folder + strlen(folder); end && end >= folder + mount_length;
         end = strrchr(folder, '/')) {
        *end = '\0';
        int64_t quota = read_number(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", false);
        int64_t period =
            read_number(folder, version_2 ? "cpu.max" : "cpu.cfs_period_us", version_2);
        if (quota > 0 && period > 0)
            cores = ndmi_min(cores, ndmi_max(quota / period, 1));
    }
    return cores;
}

static bool lists_cpu(char *names)
{
    for (const char *name = NULL; (name = strsep(&names, ",\n"));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* A line of mountinfo is "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS". In a container,
 * ROOT is often the group itself. */
static int64_t cores_under_mount(char *line, const char *group, bool version_2)
{
    char *tail = strstr(line, " - "), *root = NULL, folder[PATH_MAX];
    if (!tail)
        return INT_MAX;
    *tail = '\0';
    tail += strlen(" - ");
    for (int field = 0; field < 4; field++)
        root = strsep(&line, " ");
    const char *point = strsep(&line, " "), *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!root || !point || strcmp(type, version_2 ? "cgroup2" : "cgroup") != 0 ||
        (!version_2 && !lists_cpu(tail)))
        return INT_MAX;
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
        snprintf(folder, sizeof folder, "%s%s", point, group + hidden) >= PATH_MAX)
        return INT_MAX;
    return cores_of_group(folder, strlen(point), version_2);
}

static int64_t cores_in_hierarchy(const char *process, const char *group, bool version_2)
{
    int64_t cores = INT_MAX;
    char *line = NULL;
    size_t size = 0;
    FILE *mounts = open_in(process, "mountinfo");
    if (!mounts)
        return cores;
    while (getline(&line, &size, mounts) > 0)
        cores = ndmi_min(cores, cores_under_mount(line, group, version_2));
    free(line);
    fclose(mounts);
    return cores;
}

/* Each line is "ID:CONTROLLERS:GROUP", with no controllers in version 2. */
int ndmi_quota_cores(const char *process)
{
    int64_t cores = INT_MAX;
    char *line = NULL;
    size_t size = 0;
    FILE *groups = open_in(process, "cgroup");
    if (!groups)
        return INT_MAX;
    while (getline(&line, &size, groups) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        bool version_2 = group && !*controllers;
        if (version_2 || (group && lists_cpu(controllers)))
            cores = ndmi_min(cores, cores_in_hierarchy(process, group, version_2));
    }
    free(line);
    fclose(groups);
    return (int)cores;
}
