/*
 * The speed of an Ethernet RDMA port, from its netdev. The RDMA port's own `rate` is the kernel's translation of that
 * into InfiniBand's lanes: it shows one member of a bond, an unknown speed as 2.5 Gb/s, and on older kernels anything
 * above 40 Gb/s as 100.
 */
#pragma once

#include "core/host/device.h"

/*
 * `netdev_folder` is the netdev's in sysfs, and `class_folder` holds those of all netdevs. Replaces the port's rate,
 * unless the folder has no speed at all, as in a partial copy of sysfs.
 */
void lh_ethernet_speed_read(const char *class_folder, const char *netdev_folder, const char *device,
                            struct lh_device_port *port);
