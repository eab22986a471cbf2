/* An Ethernet port's speed and traffic from made-up sysfs trees, and its PFC counters from a stand-in for mlx5. */
#include "check.h"

#include <errno.h>
#include <ftw.h>
#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/counters.h"
#include "core/host/facts.h"
#include "core/host/netdev.h"
#include "core/host/sysfs.h"
#include "core/host/traffic.h"

#define PORT "class/infiniband/nic0/ports/1/"

static char root[32];

static void put(const char *name, const char *text)
{
    struct lh_file_path path = lh_file_path("%s/%s", root, name);
    for (char *slash = path.text + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path.text, 0700);
    }
    FILE *file = fopen(path.text, "we");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static int make_port(void **state)
{
    (void)state;
    snprintf(root, sizeof(root), "/tmp/sysfs-XXXXXX");
    assert_non_null(mkdtemp(root));
    put(PORT "link_layer", "Ethernet");
    put(PORT "state", "4: ACTIVE");
    put(PORT "rate", "100 Gb/sec (4X EDR)");
    put(PORT "gids/0", "0000:0000:0000:0000:0000:ffff:c000:0201");
    put(PORT "gid_attrs/ndevs/0", "eth0");
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static int remove_tree(void **state)
{
    (void)state;
    return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static struct lh_host_facts facts(void)
{
    struct lh_devices devices;
    struct lh_error err;
    assert_true(lh_devices_read(root, NULL, &devices, &err));
    struct lh_host_facts read = lh_host_facts_of(&devices.items[0], &devices.items[0].ports[0]);
    lh_devices_free(&devices);
    return read;
}

static void make_bond(void)
{
    put("class/net/bond0/bonding/slaves", "eth0 eth1");
    put("class/net/bond0/speed", "200000");
    put("class/net/eth0/speed", "100000");
    put("class/net/eth0/device/infiniband/nic0/node_type", "1: CA");
    put("class/net/eth1/speed", "100000");
    assert_int_equal(symlink("../bond0", lh_file_path("%s/class/net/eth0/master", root).text), 0);
}

TEST(the_netdevs_speed_wins_over_the_ports_rate)
{
    assert_near(facts().port_rate_bps, 100e9, 0);
    put("class/net/eth0/speed", "400000");
    assert_near(facts().port_rate_bps, 400e9, 0);
    put("class/net/eth0/speed", "50000");
    assert_near(facts().port_rate_bps, 50e9, 0);
    assert_false(lh_known(facts().bond_members));
    put(PORT "link_layer", "InfiniBand");
    assert_near(facts().port_rate_bps, 100e9, 0);
}

TEST(an_unknown_speed_is_not_taken_for_a_slow_one)
{
    put(PORT "rate", "2.5 Gb/sec (1X SDR)");
    assert_false(lh_known(facts().port_rate_bps));
    put("class/net/eth0/speed", "-1");
    assert_false(lh_known(facts().port_rate_bps));
    put("class/net/eth0/speed", "2500");
    assert_near(facts().port_rate_bps, 2.5e9, 0);
}

TEST(a_bond_is_the_sum_of_its_members_whichever_netdev_the_port_names)
{
    make_bond();
    for (int by_bond = 0; by_bond <= 1; by_bond++) {
        put(PORT "gid_attrs/ndevs/0", by_bond ? "bond0" : "eth0");
        assert_near(facts().port_rate_bps, 200e9, 0);
        assert_near(facts().member_rate_bps, 100e9, 0);
        assert_near(facts().bond_members, 2, 0);
    }
}

TEST(a_member_that_carries_none_of_the_devices_traffic_does_not_count)
{
    static const char *const reasons[][2] = {{"class/net/eth1/bonding_slave/state", "backup"},
                                             {"class/net/eth1/bonding_slave/mii_status", "down"},
                                             {"class/net/eth1/device/infiniband/nic1/node_type", "1: CA"}};
    make_bond();
    put(PORT "gid_attrs/ndevs/0", "bond0");
    for (size_t i = 0; i < LH_COUNT_OF(reasons); i++) {
        put(reasons[i][0], reasons[i][1]);
        assert_near(facts().port_rate_bps, 100e9, 0);
        assert_near(facts().bond_members, 1, 0);
        put(reasons[i][0], "");
    }
}

static double bytes_sent(void)
{
    struct lh_devices devices;
    struct lh_error err;
    assert_true(lh_devices_read(root, NULL, &devices, &err));
    struct lh_traffic_source source = lh_traffic_open(root, &devices.items[0], &devices.items[0].ports[0]);
    double bytes = lh_traffic_read(&source).bytes[LH_SENT];
    lh_traffic_close(&source);
    lh_devices_free(&devices);
    return bytes;
}

TEST(a_nics_traffic_comes_from_its_own_counters_and_never_its_netdevs)
{
    put("class/infiniband/nic0/device/vendor", "0x15b3");
    put("class/net/eth0/statistics/tx_bytes", "7");
    assert_false(lh_known(bytes_sent()));
    put(PORT "counters/port_xmit_data", "N/A (no PMA)");
    assert_false(lh_known(bytes_sent()));
    put(PORT "counters/port_xmit_data", "1000");
    assert_near(bytes_sent(), 4000, 0);
    put(PORT "hw_counters/ip4OutOctets", "2000");
    assert_near(bytes_sent(), 2000, 0);
    put(PORT "hw_counters/tx_bytes", "3000");
    assert_near(bytes_sent(), 3000, 0);
}

TEST(only_intels_roce_ignores_the_timers)
{
    put("class/infiniband/nic0/device/vendor", "0x15b3");
    struct lh_host_facts host = facts();
    assert_false(lh_host_ignores_qp_timers(&host));
    put("class/infiniband/nic0/device/vendor", "0x8086");
    host = facts();
    assert_true(lh_host_ignores_qp_timers(&host));
}

TEST(both_of_bnxt_res_names_for_cnps_sent_are_known)
{
    assert_int_equal(lh_counter_meaning("tx_cnp_pkts")->counted, LH_COUNTED_CNP_SENT);
    assert_int_equal(lh_counter_meaning("np_cnp_pkts")->counted, LH_COUNTED_CNP_SENT);
}

/* The three functions below stand in for libc's and libmnl's. DCB tells `cached`, and ETHTOOL_GSTATS renews that. */
static struct {
    uint64_t pauses, cached;
    uint16_t asked;
} nic;

int ioctl(int fd, unsigned long request, ...)
{
    (void)fd;
    va_list arguments;
    va_start(arguments, request);
    const struct ifreq *netdev = va_arg(arguments, struct ifreq *);
    va_end(arguments);
    uint32_t command;
    memcpy(&command, netdev->ifr_data, sizeof(command));
    if (command == ETHTOOL_GSTATS)
        nic.cached = nic.pauses;
    return 0;
}

ssize_t mnl_socket_sendto(const struct mnl_socket *nl, const void *req, size_t siz)
{
    (void)nl;
    nic.asked = ((const struct nlmsghdr *)req)->nlmsg_type;
    return (ssize_t)siz;
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
    (void)nl, (void)siz;
    errno = EOPNOTSUPP;
    if (nic.asked != RTM_GETDCB)
        return -1;
    nic.asked = 0;
    struct nlmsghdr *message = mnl_nlmsg_put_header(buf);
    message->nlmsg_type = RTM_GETDCB;
    mnl_nlmsg_put_extra_header(message, sizeof(struct dcbmsg));
    struct nlattr *ieee = mnl_attr_nest_start(message, DCB_ATTR_IEEE);
    struct ieee_pfc pfc = {.pfc_en = 1 << 3, .indications[3] = nic.cached};
    mnl_attr_put(message, DCB_ATTR_IEEE_PFC, sizeof(pfc), &pfc);
    mnl_attr_nest_end(message, ieee);
    return message->nlmsg_len;
}

TEST(pfc_counters_are_renewed_before_they_are_read)
{
    for (nic.pauses = 5; nic.pauses <= 500; nic.pauses *= 10)
        assert_near(lh_flow_control_read("eth0").pauses_received, nic.pauses, 0);
}

#define WITH_PORT(test) cmocka_unit_test_setup_teardown(test, make_port, remove_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PORT(the_netdevs_speed_wins_over_the_ports_rate),
        WITH_PORT(an_unknown_speed_is_not_taken_for_a_slow_one),
        WITH_PORT(a_bond_is_the_sum_of_its_members_whichever_netdev_the_port_names),
        WITH_PORT(a_member_that_carries_none_of_the_devices_traffic_does_not_count),
        WITH_PORT(a_nics_traffic_comes_from_its_own_counters_and_never_its_netdevs),
        WITH_PORT(only_intels_roce_ignores_the_timers),
        cmocka_unit_test(both_of_bnxt_res_names_for_cnps_sent_are_known),
        cmocka_unit_test(pfc_counters_are_renewed_before_they_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
