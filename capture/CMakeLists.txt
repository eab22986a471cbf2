lh_layer(capture USES base wire LIBRARIES PkgConfig::pcap PkgConfig::compression Threads::Threads SOURCES
    decode/address.c decode/cm.c decode/icmp.c decode/infiniband.c decode/ip.c decode/iwarp.c decode/link.c
    decode/plain.c decode/tcp.c decode/tunnel.c
    live/device.c live/live.c live/recorder.c
    source/ahead.c source/file.c source/foreign.c source/input.c source/merge.c source/open.c
    source/pcap.c source/pcapng.c source/source.c source/stream.c source/timekeeper.c source/unpack.c
    source/writer.c)

add_subdirectory(flows)
add_subdirectory(inference)
add_subdirectory(timeline)

# Without this, x86 prefetches only for reading. Processors that lack the instruction pass over it.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mprfchw LH_HAS_PRFCHW)
target_compile_options(lh_capture PRIVATE $<$<BOOL:${LH_HAS_PRFCHW}>:-mprfchw>)
