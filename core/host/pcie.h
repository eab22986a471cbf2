/* The PCIe links between a device and the processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zero is "not known". */
struct lh_pcie_link {
    char address[20];                     /* of the link's lower end: "0000:3b:00.0"; empty if not known */
    uint32_t generation, width;           /* as it trained */
    uint32_t max_generation, max_width;   /* what the lower end can do */
    uint32_t slot_generation, slot_width; /* what the upper end can do */
};

enum { LH_PCIE_LINKS_MAX = 8 };

/* The card's own link, then those of the switches above it. A software device has none. */
struct lh_pcie {
    size_t count;
    struct lh_pcie_link links[LH_PCIE_LINKS_MAX];
};

/* `folder` is the PCI function's in sysfs. Bridges that a hypervisor makes up are left out. */
struct lh_pcie lh_pcie_read(const char *folder);

/* The payload that a link carries each way. Unknown if either argument is 0. */
double lh_pcie_goodput_bps(uint32_t generation, uint32_t width);

/* The index of the link that carries least; 0 if none is known. */
size_t lh_pcie_slowest(const struct lh_pcie *pcie);
