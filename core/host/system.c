#include "core/host/system.h"

#include <ctype.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/device.h"
#include "core/host/sysfs.h"

/* Only in the first user namespace does the capability lift the limit. That one maps every user id. */
static bool may_exceed_memlock(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    char map[64];
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & (1U << CAP_IPC_LOCK)) &&
           (!lh_sysfs_text("/proc/self", "uid_map", map, sizeof map) || strstr(map, "4294967295"));
}

double lh_memlock_bytes(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || may_exceed_memlock())
        return INFINITY;
    return (double)limit.rlim_cur;
}

double lh_memory_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : LH_UNKNOWN;
}

bool lh_cpus_parse(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    while (isdigit((unsigned char)*list)) {
        char *end = NULL;
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = end[0] == '-' && isdigit((unsigned char)end[1]) ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
        if (*end != ',')
            return *end == '\0' && CPU_COUNT(cpus) > 0;
        list = end + 1;
    }
    return false;
}

bool lh_cpus_keep_allowed(cpu_set_t *cpus)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    CPU_AND(cpus, cpus, &allowed);
    return CPU_COUNT(cpus) > 0;
}

static bool is_numbered(const char *name, const char *stem)
{
    return strncmp(name, stem, strlen(stem)) == 0 && isdigit((unsigned char)name[strlen(stem)]);
}

struct lh_processors lh_processors_read(const char *sysfs)
{
    struct lh_processors processors = {0};
    struct lh_file_path system = lh_file_path("%s/devices/system", sysfs ? sysfs : LH_SYSFS);
    struct lh_listing listing = lh_listing_read(lh_file_path("%s/node", system.text).text);
    for (size_t i = 0; i < listing.count; i++)
        processors.numa_nodes += is_numbered(listing.entries[i]->d_name, "node");
    lh_listing_free(&listing);

    listing = lh_listing_read(lh_file_path("%s/cpu", system.text).text);
    for (size_t i = 0; i < listing.count; i++) {
        struct lh_file_path folder = lh_file_path("%s/cpu/%s/cpufreq", system.text, listing.entries[i]->d_name);
        char governor[sizeof processors.governor];
        if (!is_numbered(listing.entries[i]->d_name, "cpu") ||
            !lh_sysfs_text(folder.text, "scaling_governor", governor, sizeof governor))
            continue;
        memcpy(processors.governor, governor, sizeof governor);
        lh_sysfs_text(folder.text, "scaling_driver", processors.driver, sizeof processors.driver);
        if (strcmp(governor, "performance") != 0)
            break;
    }
    lh_listing_free(&listing);
    return processors;
}

/* The last of "least default most". */
static double read_most(const char *name)
{
    char text[64];
    lh_sysfs_text("/proc/sys/net/ipv4", name, text, sizeof text);
    const char *last = strrchr(text, '\t');
    return last ? lh_unless_zero(strtod(last, NULL)) : LH_UNKNOWN;
}

struct lh_tcp_settings lh_tcp_settings_read(void)
{
    struct lh_tcp_settings tcp = {.rmem_max_bytes = read_most("tcp_rmem"), .wmem_max_bytes = read_most("tcp_wmem")};
    lh_sysfs_text("/proc/sys/net/ipv4", "tcp_congestion_control", tcp.congestion_control,
                  sizeof tcp.congestion_control);
    return tcp;
}
