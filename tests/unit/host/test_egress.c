#include "check.h"

#include <arpa/inet.h>

#include "core/base/numbers.h"
#include "core/host/egress.h"
#include "core/host/system.h"

#define IPV4(a, b, c, d)                                                                                               \
    {                                                                                                                  \
        .s6_addr = { [10] = 0xff, 0xff, a, b, c, d }                                                                   \
    }
#define IPV6(last)                                                                                                     \
    {                                                                                                                  \
        .s6_addr = { 0x20, 0x01, 0x0d, 0xb8, [15] = (last) }                                                           \
    }
#define LINK_LOCAL(last)                                                                                               \
    {                                                                                                                  \
        .s6_addr = { 0xfe, 0x80, [15] = (last) }                                                                       \
    }

/* As mlx5 lists them: every address once for each RoCE version. */
static struct lh_gid roce_gids[] = {
    {0, LH_GID_ROCE1, LINK_LOCAL(1), "eth0"},
    {1, LH_GID_ROCE2, LINK_LOCAL(1), "eth0"},
    {2, LH_GID_ROCE1, IPV6(1), "eth0"},
    {3, LH_GID_ROCE2, IPV6(1), "eth0"},
    {4, LH_GID_ROCE1, IPV4(192, 0, 2, 1), "eth0"},
    {5, LH_GID_ROCE2, IPV4(192, 0, 2, 1), "eth0"},
    {8, LH_GID_ROCE1, IPV4(10, 7, 0, 1), "eth0.7"},
    {9, LH_GID_ROCE2, IPV4(10, 7, 0, 1), "eth0.7"},
};
static struct lh_gid infiniband_gids[] = {{0, LH_GID_PLAIN, LINK_LOCAL(2)}};
static struct lh_gid iwarp_gids[] = {{0, LH_GID_PLAIN, {.s6_addr = {2}}}};
static struct lh_gid dead_gids[] = {{0, LH_GID_ROCE2, IPV4(10, 9, 0, 1), "eth9"}};

static struct lh_device_port ports[] = {
    {1, LH_PROTOCOL_ROCE, LH_PORT_ACTIVE, .netdev = "eth0", .gid_count = LH_COUNT_OF(roce_gids), .gids = roce_gids},
    {1, LH_PROTOCOL_ROCE, LH_PORT_DOWN, .netdev = "eth9", .gid_count = 1, .gids = dead_gids},
    {1, LH_PROTOCOL_INFINIBAND, LH_PORT_ACTIVE, .gid_count = 1, .gids = infiniband_gids},
    {1, LH_PROTOCOL_IWARP, LH_PORT_ACTIVE, .netdev = "eth2", .gid_count = 1, .gids = iwarp_gids},
};
static struct lh_device items[] = {
    {"roce", "mlx5_core", .cpus = "0-3", .port_count = 1, .ports = &ports[0]},
    {"dead", .port_count = 1, .ports = &ports[1]},
    {"ib", .port_count = 1, .ports = &ports[2]},
    {"iwarp", .port_count = 1, .ports = &ports[3]},
};
static const struct lh_devices all = {LH_COUNT_OF(items), items};
static const struct lh_ip_route management = {IPV4(172, 16, 0, 1), .netdev = "mgmt0"};

TEST(the_route_decides_the_device_and_the_gid)
{
    static const struct {
        struct lh_ip_route route;
        const char *device;
        uint32_t index;
    } cases[] = {
        {{IPV4(192, 0, 2, 1), .netdev = "eth0"}, "roce", 5},
        {{IPV6(1), .netdev = "eth0"}, "roce", 3},
        {{IPV4(10, 7, 0, 1), .netdev = "eth0.7", .lower_netdev = "eth0"}, "roce", 9},
        {{IPV4(10, 255, 0, 1), .netdev = "eth0"}, "roce", 5},
        {{IPV4(10, 1, 0, 1), .netdev = "ib0", .ipoib = true, .ipoib_gid = LINK_LOCAL(2)}, "ib", 0},
        {{IPV4(10, 2, 0, 1), .netdev = "eth2.5", .lower_netdev = "eth2"}, "iwarp", 0},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_egress egress;
        struct lh_error err;
        assert_true(lh_egress_choose(&all, &cases[i].route, NULL, &egress, &err));
        assert_string_equal(egress.device, cases[i].device);
        assert_int_equal(egress.gid.index, cases[i].index);
        assert_true(egress.on_route);
    }
}

TEST(off_the_route_the_only_active_port_or_the_wished_one_is_taken)
{
    struct lh_egress egress;
    struct lh_error err;
    assert_true(lh_egress_choose(&(struct lh_devices){2, items}, &management, NULL, &egress, &err));
    assert_int_equal(egress.gid.index, 5);
    assert_false(egress.on_route);
    assert_string_equal(egress.driver, "mlx5_core");
    assert_string_equal(egress.cpus, "0-3");
    assert_near(egress.host.protocol, LH_PROTOCOL_ROCE, 0);

    struct lh_egress_wish wish = {"roce", .has_gid_index = true, .gid_index = 2};
    assert_true(lh_egress_choose(&all, &management, &wish, &egress, &err));
    assert_int_equal(egress.gid.type, LH_GID_ROCE1);
}

static void assert_refused(const struct lh_devices *devices, const struct lh_ip_route *route,
                           struct lh_egress_wish wish, const char *cause)
{
    struct lh_egress egress;
    struct lh_error err;
    assert_false(lh_egress_choose(devices, route, &wish, &egress, &err));
    assert_contains(err.cause, cause);
}

TEST(what_cannot_work_is_named)
{
    const struct lh_egress_wish none = {0};
    assert_refused(&(struct lh_devices){0}, &management, none, "no RDMA device");
    assert_refused(&all, &management, none, "leaves by mgmt0");
    assert_refused(&all, &(struct lh_ip_route){IPV4(10, 9, 0, 1), .netdev = "eth9"}, none, "dead port 1 is not active");
    assert_refused(&all, &management, (struct lh_egress_wish){"mlx5_7"}, "no RDMA device mlx5_7");
    assert_refused(&all, &management, (struct lh_egress_wish){"roce", 2}, "port 2");
    assert_refused(&all, &management, (struct lh_egress_wish){"roce", 1, true, 6}, "no GID 6");
}

TEST(the_kernel_routes_a_mapped_loopback_address_locally)
{
    struct sockaddr_in6 peer = {.sin6_family = AF_INET6, .sin6_addr = IPV4(127, 0, 0, 1)};
    struct lh_ip_route route;
    struct lh_error err;
    assert_true(lh_route_get(NULL, (const struct sockaddr *)&peer, &route, &err));
    assert_true(route.local);
    assert_string_equal(route.netdev, "lo");
    assert_string_equal(lh_address_text(&route.source).text, "127.0.0.1");
}

TEST(a_roce_mtu_needs_96_bytes_more)
{
    assert_int_equal(lh_roce_mtu(1500), 1024);
    assert_int_equal(lh_roce_mtu(4191), 2048);
    assert_int_equal(lh_roce_mtu(4192), 4096);
    assert_int_equal(lh_roce_mtu(300), 0);
}

TEST(cpu_lists_are_read)
{
    cpu_set_t cpus;
    assert_true(lh_cpus_parse("0-3,8,10-11", &cpus));
    assert_int_equal(CPU_COUNT(&cpus), 7);
    assert_true(CPU_ISSET(8, &cpus));
    assert_false(lh_cpus_parse("", &cpus));
    assert_false(lh_cpus_parse("0-", &cpus));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_route_decides_the_device_and_the_gid),
        cmocka_unit_test(off_the_route_the_only_active_port_or_the_wished_one_is_taken),
        cmocka_unit_test(what_cannot_work_is_named),
        cmocka_unit_test(the_kernel_routes_a_mapped_loopback_address_locally),
        cmocka_unit_test(a_roce_mtu_needs_96_bytes_more),
        cmocka_unit_test(cpu_lists_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
