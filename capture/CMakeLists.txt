lh_layer(capture USES base wire LIBRARIES PkgConfig::pcap PkgConfig::compression Threads::Threads SOURCES
    decode/address.c)

lh_add_folders(flows inference timeline)
