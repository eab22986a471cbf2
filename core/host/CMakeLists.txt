lh_layer(host USES base LIBRARIES PkgConfig::mnl
         SOURCES address.c counter_names.c counters.c device.c egress.c ethernet_speed.c facts.c netdev.c netlink.c
                 pcie.c process.c qps.c rdma_netlink.c route.c sysfs.c system.c tcp_rtt.c traffic.c)
