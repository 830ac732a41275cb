/* Cores, quotas and the nearest GPU, on machines that are only described. */
#include "src/core/error.h"
#include "src/machine/locality.h"
#include "src/machine/quota.h"
#include "tests/unit/suite.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#ifndef TOPOLOGIES
#define TOPOLOGIES "tests/topologies"
#endif

/* The files under test are not exported, so the suite compiles them again, with this for errors. */
static char message[256];

void ndmi_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

/* A description with no colon is a file's name in tests/topologies. */
static hwloc_topology_t load(const char *description)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", TOPOLOGIES, description);
    const char *variable = strchr(description, ':') ? "HWLOC_SYNTHETIC" : "HWLOC_XMLFILE";
    setenv(variable, strchr(description, ':') ? description : path, 1);
    hwloc_topology_t topology = ndmi_load_topology(true);
    unsetenv(variable);
    ck_assert_msg(topology && !hwloc_topology_is_thissystem(topology), "cannot load %s", path);
    return topology;
}

static hwloc_bitmap_t cpus_of(const char *list)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    ck_assert_int_eq(hwloc_bitmap_list_sscanf(cpus, list), 0);
    return cpus;
}

START_TEST(a_mask_counts_physical_cores_nodes_and_caches)
{
    static const struct {
        const char *cpus;
        int cores, nodes, caches;
    } masks[] = {{"0-63", 32, 2, 4}, {"0-1", 1, 1, 1},   {"0,2,4", 3, 1, 1},
                 {"1-2", 2, 1, 1},   {"14-17", 2, 1, 2}, {"31-32", 2, 2, 2}};
    hwloc_topology_t topology =
        load("pack:2 numa:1 l3:2(size=1000000) l2:8(size=1000) core:1 pu:2");
    for (int k = 0; k < LENGTH(masks); k++) {
        hwloc_bitmap_t cpus = cpus_of(masks[k].cpus);
        ndmi_survey survey = ndmi_survey_cpus(topology, cpus);
        hwloc_bitmap_free(cpus);
        ck_assert_int_eq(survey.cores, masks[k].cores);
        ck_assert_int_eq(survey.nodes, masks[k].nodes);
        ck_assert_int_eq(survey.cache_bytes, (int64_t)masks[k].caches * 1000000);
    }
    hwloc_topology_destroy(topology);
}
END_TEST

/* `visible` has a digit for each GPU, which is the first of its bus number. */
static int32_t choose(hwloc_topology_t topology, const char *list, const char *visible,
                      int64_t rank, int64_t size)
{
    ndmi_pci_address devices[8];
    int32_t count = 0;
    for (; visible[count]; count++)
        snprintf(devices[count].text, sizeof devices->text, "0000:%c0:00.0", visible[count]);
    hwloc_bitmap_t cpus = cpus_of(list);
    int32_t chosen =
        ndmi_choose_near(topology, cpus, devices, count, (ndmi_local_rank){rank, size});
    hwloc_bitmap_free(cpus);
    return chosen;
}

/* Ranks fill one socket and then the other, or are dealt out in turn. */
static void expect_even_spread(hwloc_topology_t topology, int ranks, bool dealt, bool size_known)
{
    int users[8] = {0}, each = (ranks + 1) / 2;
    for (int rank = 0; rank < ranks; rank++) {
        int socket = dealt ? rank % 2 : rank / each;
        int32_t gpu =
            choose(topology, socket ? "2" : "1", "12345678", rank, size_known ? ranks : 0);
        ck_assert_int_eq(gpu / 4, socket);
        ck_assert_msg(++users[gpu] <= (each + 3) / 4, "%d ranks crowd GPU %d", ranks, gpu);
    }
}

START_TEST(ranks_spread_over_the_gpus_of_their_own_socket)
{
    hwloc_topology_t topology = load("eight-gpus.xml");
    for (int dealt = 0; dealt < 2; dealt++) {
        for (int ranks = 1; ranks <= 32; ranks++)
            expect_even_spread(topology, ranks, dealt, true);
        expect_even_spread(topology, 8, dealt, false);
    }
    for (int ranks = 1; ranks <= 4; ranks++) /* all on one socket */
        for (int rank = 0; rank < ranks; rank++)
            ck_assert_int_eq(choose(topology, "2", "12345678", rank, ranks), 4 + rank);
    for (int rank = 0; rank < 20; rank++)
        ck_assert_int_eq(choose(topology, "0-3", "12345678", rank, 0), rank % 8);
    hwloc_topology_destroy(topology);
}
END_TEST

START_TEST(only_visible_gpus_count_and_the_nearest_win)
{
    hwloc_topology_t topology = load("eight-gpus.xml");
    ck_assert_int_eq(choose(topology, "0", "81", 0, 0), 1);
    ck_assert_int_eq(choose(topology, "0", "5", 3, 4), 0);
    ck_assert_int_eq(choose(topology, "0", "567", 2, 0), 2);
    ck_assert_int_eq(choose(topology, "3", "F15", 0, 0), 2); /* hwloc does not know the first */
    hwloc_topology_destroy(topology);

    topology = load("split-sockets.xml"); /* CPUs 0, 1, 4 and 5 have no GPU on their own node */
    static const char *const cpus[] = {"0", "2", "4", "6"};
    for (int rank = 0; rank < 4; rank++)
        ck_assert_int_eq(choose(topology, cpus[rank], "1234", rank, 4), rank);
    hwloc_topology_destroy(topology);

    topology = load("pack:2 numa:1 core:2 pu:1"); /* no GPU is known */
    ck_assert_int_eq(choose(topology, "3", "1234", 5, 0), 1);
    hwloc_topology_destroy(topology);
}
END_TEST

START_TEST(a_gpus_locality_is_named_only_if_known)
{
    char text[64];
    hwloc_topology_t topology = load("split-sockets.xml");
    ndmi_describe_locality(topology, &(ndmi_pci_address){"0000:30:00.0"}, text, sizeof text);
    ck_assert_str_eq(text, "NUMA node 3, CPUs 6-7");
    ndmi_describe_locality(topology, &(ndmi_pci_address){"0000:F0:00.0"}, text, sizeof text);
    ck_assert_str_eq(text, "NUMA node unknown");
    hwloc_bitmap_list_snprintf(text, sizeof text,
                               ndmi_nodes_near(topology, &(ndmi_pci_address){"0000:30:00.0"}));
    ck_assert_str_eq(text, "3");
    ck_assert_ptr_null(ndmi_nodes_near(topology, &(ndmi_pci_address){"0000:F0:00.0"}));
    hwloc_topology_destroy(topology);
}
END_TEST

static void expect_rank(int64_t rank, int64_t size)
{
    ndmi_local_rank local;
    ck_assert_int_eq(ndmi_read_local_rank(&local), NDM_OK);
    ck_assert_int_eq(local.rank, rank);
    ck_assert_int_eq(local.size, size);
}

START_TEST(the_local_rank_comes_from_the_innermost_launcher)
{
    static const char *const names[] = {"SLURM_LOCALID",
                                        "SLURM_STEP_TASKS_PER_NODE",
                                        "MV2_COMM_WORLD_LOCAL_RANK",
                                        "MPI_LOCALRANKID",
                                        "MPI_LOCALNRANKS",
                                        "OMPI_COMM_WORLD_LOCAL_RANK",
                                        "OMPI_COMM_WORLD_LOCAL_SIZE",
                                        "FLUX_TASK_LOCAL_ID",
                                        "PALS_LOCAL_RANKID",
                                        "PALS_LOCAL_SIZE",
                                        "LOCAL_RANK",
                                        "LOCAL_WORLD_SIZE"};
    for (int k = 0; k < LENGTH(names); k++)
        unsetenv(names[k]);
    expect_rank(0, 0);
    setenv("SLURM_LOCALID", "3", 1);
    setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3", 1);
    expect_rank(3, 4);
    setenv("FLUX_TASK_LOCAL_ID", "2", 1);
    expect_rank(2, 0);
    setenv("PALS_LOCAL_RANKID", "4", 1);
    setenv("PALS_LOCAL_SIZE", "6", 1);
    expect_rank(4, 6);
    setenv("MPI_LOCALRANKID", "5", 1);
    expect_rank(5, 0);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "2", 1);
    expect_rank(1, 2);
    setenv("LOCAL_RANK", "7", 1);
    setenv("LOCAL_WORLD_SIZE", "8", 1);
    expect_rank(7, 8);
    unsetenv("LOCAL_RANK");
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "-1", 1);
    ck_assert_int_eq(ndmi_read_local_rank(&(ndmi_local_rank){0}), NDM_ERR_ARGUMENT);
    ck_assert_ptr_nonnull(strstr(message, "OMPI_COMM_WORLD_LOCAL_RANK is \"-1\""));
    for (int k = 0; k < LENGTH(names); k++)
        unsetenv(names[k]);
}
END_TEST

/* Each @ in the text stands for the folder. */
static void put_file(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    for (; *text; text++)
        *text == '@' ? fputs(folder, file) : fputc(*text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

START_TEST(the_tightest_quota_above_the_process_counts)
{
    char folder[] = "/tmp/ndmove-quota-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(ndmi_quota_cores(folder), INT_MAX);

    put_file(folder, "cgroup", "0::/job/step\n");
    put_file(folder, "mountinfo", "nonsense\n9 1 0:2 / @/v2 rw shared:4 - cgroup2 cgroup2 rw\n");
    put_file(folder, "cpu.max", "100000 100000\n"); /* above the mount point, so no group's */
    put_file(folder, "v2/job/step/cpu.max", "max 100000\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), INT_MAX);
    put_file(folder, "v2/job/cpu.max", "650000 100000\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), 6);
    put_file(folder, "v2/job/step/cpu.max", "25000 50000\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), 1);

    /* Version 1 in a container, which has its own group mounted as the root. */
    put_file(folder, "cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/pod/7\n");
    put_file(folder, "mountinfo", "9 1 0:2 /pod/7 @/v1 ro - cgroup cgroup rw,cpuacct,cpu\n");
    put_file(folder, "v1/cpu.cfs_period_us", "100000\n");
    put_file(folder, "v1/cpu.cfs_quota_us", "-1\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), INT_MAX);
    put_file(folder, "v1/cpu.cfs_quota_us", "300000\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), 3);
    put_file(folder, "cgroup", "4:cpuacct,cpu:/pod/77\n");
    ck_assert_int_eq(ndmi_quota_cores(folder), INT_MAX);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
END_TEST

void topology_tests(void)
{
    run_once(a_mask_counts_physical_cores_nodes_and_caches);
    run_once(ranks_spread_over_the_gpus_of_their_own_socket);
    run_once(only_visible_gpus_count_and_the_nearest_win);
    run_once(a_gpus_locality_is_named_only_if_known);
    run_once(the_local_rank_comes_from_the_innermost_launcher);
    run_once(the_tightest_quota_above_the_process_counts);
}
