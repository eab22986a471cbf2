/* The settings of the host and of this process that bear on RDMA. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* What this process may pin. INFINITY if it has no limit or may exceed it. */
double lh_memlock_bytes(void);

/* All that the host has, or unknown. */
double lh_memory_bytes(void);

/* Reads a list such as "0-15,32-47". False if it is empty or is no such list. */
bool lh_cpus_parse(const char *list, cpu_set_t *cpus);

/* Keeps those that this thread may run on. False if none is left. */
bool lh_cpus_keep_allowed(cpu_set_t *cpus);

/* A text that is not known is empty. */
struct lh_processors {
    unsigned numa_nodes; /* or 0 */
    char governor[32];   /* "performance" only if every CPU has it */
    char driver[32];     /* of cpufreq */
};

/* `sysfs` is as for lh_devices_read(). */
struct lh_processors lh_processors_read(const char *sysfs);

/* The most that TCP's buffers grow to by themselves, which is what software iWARP gets. */
struct lh_tcp_settings {
    double rmem_max_bytes, wmem_max_bytes;
    char congestion_control[32];
};

struct lh_tcp_settings lh_tcp_settings_read(void);
