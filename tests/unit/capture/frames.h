/* Frames and capture files for tests, written in hexadecimal from the specifications. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. The memory is exactly as long as `count`, so that a sanitizer sees any read past it. */
struct bytes {
    uint8_t *at;
    size_t count;
};

void bytes_add(struct bytes *bytes, const void *more, size_t count); /* NULL adds zeros */
void bytes_add_hex(struct bytes *bytes, const char *hex);            /* blanks are ignored */
struct bytes bytes_of_hex(const char *hex);
void bytes_free(struct bytes *bytes);

/* From 192.0.2.1 to 198.51.100.1, or from 2001:db8::1 to 2001:db8::2; TTL 63, DSCP 26, ECN 2. */
#define ETHERNET(type) "020000000002 020000000001" type
#define IPV4_FRAGMENT(length, fragment, protocol) "456a" length "1234" fragment "3f" protocol "0000 c0000201 c6336401"
#define IPV4(length, protocol) IPV4_FRAGMENT(length, "4000", protocol)
#define IPV6(length, next) "66a00000" length next "3f 20010db8000000000000000000000001 20010db8000000000000000000000002"
#define UDP(port, length) "c001" port length "0000"

/* To QP 0x11, with PSN 0xabcdef. */
#define BTH(opcode) opcode "00 ffff 00 000011 00 abcdef"
#define RETH "0000000000001000 00000077 00010000"

/* The headers of the first 1,024 bytes of a WRITE of 64 KiB. */
#define WRITE_FIRST BTH("06") RETH
#define ROCE_UDP UDP("12b7", "0428") WRITE_FIRST
#define ROCE_IPV4 IPV4("043c", "11") ROCE_UDP
#define ROCE_ETHERNET ETHERNET("0800") ROCE_IPV4
enum { ROCE_ETHERNET_KEPT_BYTES = 70, ROCE_ETHERNET_WIRE_BYTES = 1098 };

/* A little-endian pcap file of Ethernet frames, in nanoseconds. */
#define PCAP_HEADER "4d3cb2a1 0200 0400 00000000 00000000 00000400 01000000"

/* Adds a record of ROCE_ETHERNET with another PSN. */
void pcap_add(struct bytes *file, int64_t time_ns, uint32_t psn);

/* A file of `count` such records, whose PSNs count from 0. */
struct bytes pcap_of(int64_t first_ns, int64_t step_ns, uint32_t count);
