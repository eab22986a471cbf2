#include "core/host/pcie.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/host/sysfs.h"

static const struct {
    double gigatransfers, coding;
} generations[] = {
    [1] = {2.5, 8.0 / 10},   [2] = {5, 8.0 / 10},     [3] = {8, 128.0 / 130},
    [4] = {16, 128.0 / 130}, [5] = {32, 128.0 / 130}, [6] = {64, 1},
};

/* A transfer of 256 bytes, the usual largest, takes 24 more. */
#define PAYLOAD_FRACTION (256.0 / 280)

/* Their bridges report speeds that no wire has: QEMU's own and the TI switch that it imitates, VMware, AWS, Hyper-V. */
static const uint32_t virtual_vendors[] = {0x1b36, 0x104c, 0x15ad, 0x1d0f, 0x1414};

double lh_pcie_goodput_bps(uint32_t generation, uint32_t width)
{
    if (generation == 0 || generation >= LH_COUNT_OF(generations) || width == 0)
        return LH_UNKNOWN;
    return generations[generation].gigatransfers * 1e9 * generations[generation].coding * width * PAYLOAD_FRACTION;
}

static uint32_t read_generation(const char *folder, const char *name)
{
    double gigatransfers = lh_sysfs_number(folder, name);
    for (uint32_t generation = 1; generation < LH_COUNT_OF(generations); generation++)
        if (generations[generation].gigatransfers == gigatransfers)
            return generation;
    return 0;
}

/* A device that does not answer reads as 63 or 255. */
static uint32_t read_width(const char *folder, const char *name)
{
    uint32_t width = lh_to_u32(lh_sysfs_number(folder, name));
    return width <= 32 ? width : 0;
}

static bool is_function(const char *folder)
{
    int length = 0;
    const char *name = basename(folder);
    sscanf(name, "%*[0-9a-f]:%*2[0-9a-f]:%*2[0-9a-f].%*1[0-7]%n", &length);
    return length > 0 && name[length] == '\0';
}

/* Moves `folder` to the bridge above it. False if there is none, or only one that a hypervisor made up. */
static bool climb(char *folder)
{
    char *slash = strrchr(folder, '/');
    if (!slash)
        return false;
    *slash = '\0';
    uint32_t vendor = lh_to_u32(lh_sysfs_number(folder, "vendor"));
    for (size_t i = 0; i < LH_COUNT_OF(virtual_vendors); i++)
        if (vendor == virtual_vendors[i])
            return false;
    return is_function(folder);
}

static struct lh_pcie_link read_lower_end(const char *folder)
{
    struct lh_pcie_link link = {
        .generation = read_generation(folder, "current_link_speed"),
        .width = read_width(folder, "current_link_width"),
        .max_generation = read_generation(folder, "max_link_speed"),
        .max_width = read_width(folder, "max_link_width"),
    };
    if (is_function(folder))
        snprintf(link.address, sizeof link.address, "%s", basename(folder));
    return link;
}

/* False if the bridge claims less than the link is doing, and so is not the real upper end. */
static bool read_upper_end(const char *folder, struct lh_pcie_link *link)
{
    struct lh_pcie_link bridge = read_lower_end(folder);
    if (bridge.max_generation < link->generation || bridge.max_width < link->width)
        return false;
    link->slot_generation = bridge.max_generation;
    link->slot_width = bridge.max_width;
    return true;
}

struct lh_pcie lh_pcie_read(const char *folder)
{
    struct lh_pcie pcie = {0};
    char at[PATH_MAX];
    /* A virtual function has no link of its own. */
    if (!realpath(lh_file_path("%s/physfn", folder).text, at) && !realpath(folder, at))
        return pcie;
    /* A switch is two bridges, and no link lies between them: links pair the functions off from the bottom. */
    while (pcie.count < LH_PCIE_LINKS_MAX) {
        struct lh_pcie_link link = read_lower_end(at);
        if (!link.address[0] && !link.generation && !link.width && !link.max_generation && !link.max_width)
            break;
        bool has_upper_end = climb(at) && read_upper_end(at, &link);
        if (has_upper_end || pcie.count == 0)
            pcie.links[pcie.count++] = link;
        if (!has_upper_end || !climb(at))
            break;
    }
    return pcie;
}

size_t lh_pcie_slowest(const struct lh_pcie *pcie)
{
    size_t slowest = 0;
    double least_bps = INFINITY;
    for (size_t i = 0; i < pcie->count; i++) {
        double goodput_bps = lh_pcie_goodput_bps(pcie->links[i].generation, pcie->links[i].width);
        if (goodput_bps < least_bps) {
            least_bps = goodput_bps;
            slowest = i;
        }
    }
    return slowest;
}
