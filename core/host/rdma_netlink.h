/* Questions about one port, over RDMA netlink. They need no privilege. */
#pragma once

#include "core/host/counters.h"
#include "core/host/device.h"

/* The number by which RDMA netlink knows a device. False if it knows none of that name. */
bool lh_rdma_device_index(const char *device, uint32_t *index);

/* Leaves `netdev` as it is if the port has none. */
void lh_rdma_netdev(const char *device, uint32_t port, char netdev[IF_NAMESIZE]);

/* Adds the driver's counters. False if the kernel would not tell. */
bool lh_rdma_counters(const char *device, uint32_t port, struct lh_counters *counters);
