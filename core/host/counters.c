#include "core/host/counters.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/host/netdev.h"
#include "core/host/rdma_netlink.h"
#include "core/host/sysfs.h"

static const struct lh_counter *find(const struct lh_counters *counters, const char *name)
{
    for (size_t i = 0; i < counters->count; i++)
        if (strcmp(counters->items[i].name, name) == 0)
            return &counters->items[i];
    return NULL;
}

void lh_counters_add(struct lh_counters *counters, const char *name, uint64_t value)
{
    if (counters->count == LH_COUNTERS_MAX || find(counters, name))
        return;
    struct lh_counter *counter = &counters->items[counters->count++];
    snprintf(counter->name, sizeof counter->name, "%s", name);
    counter->value = value;
}

static void add_folder(struct lh_counters *counters, const char *sysfs, const char *device, uint32_t port,
                       const char *kind)
{
    struct lh_file_path folder = lh_file_path("%s/class/infiniband/%s/ports/%u/%s", sysfs, device, port, kind);
    struct lh_listing listing = lh_listing_read(folder.text);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        char text[32];
        /* lifespan is how long the kernel caches the others. */
        if (strcmp(name, "lifespan") != 0 && lh_sysfs_text(folder.text, name, text, sizeof text) &&
            isdigit((unsigned char)text[0]))
            lh_counters_add(counters, name, strtoull(text, NULL, 10));
    }
    lh_listing_free(&listing);
}

void lh_counters_read_sysfs(const char *sysfs, const char *device, uint32_t port, struct lh_counters *counters)
{
    counters->count = 0;
    add_folder(counters, sysfs, device, port, "hw_counters");
    add_folder(counters, sysfs, device, port, "counters");
}

void lh_counters_read(const char *device, uint32_t port, struct lh_counters *counters)
{
    counters->count = 0;
    if (!lh_rdma_counters(device, port, counters))
        add_folder(counters, LH_SYSFS, device, port, "hw_counters");
    add_folder(counters, LH_SYSFS, device, port, "counters");

    char netdev[IF_NAMESIZE] = "";
    lh_rdma_netdev(device, port, netdev);
    struct lh_flow_control flow = lh_flow_control_read(netdev);
    if (lh_known(flow.pauses_received))
        lh_counters_add(counters, "rx_pause", (uint64_t)flow.pauses_received);
    if (lh_known(flow.pauses_sent))
        lh_counters_add(counters, "tx_pause", (uint64_t)flow.pauses_sent);
}

double lh_counter_rise(const struct lh_counters *before, const struct lh_counters *after, const char *name)
{
    const struct lh_counter *first = find(before, name);
    const struct lh_counter *last = find(after, name);
    return first && last && last->value >= first->value ? (double)(last->value - first->value) : LH_UNKNOWN;
}

double lh_counters_rise(const struct lh_counters *before, const struct lh_counters *after, enum lh_counted counted)
{
    double total = LH_UNKNOWN;
    for (size_t i = 0; i < after->count; i++) {
        if (lh_counter_meaning(after->items[i].name)->counted != counted)
            continue;
        double rise = lh_counter_rise(before, after, after->items[i].name);
        if (lh_known(rise))
            total = lh_known(total) ? total + rise : rise;
    }
    return total;
}
