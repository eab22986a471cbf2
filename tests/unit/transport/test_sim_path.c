#include "check.h"
#include "core/base/numbers.h"
#include "core/transport/sim/sim.h"

#define BASE "sim:rate=40G,rtt=5ms"

static struct lh_sim_path parsed(const char *text)
{
    struct lh_sim_path path;
    struct lh_error err;
    if (!lh_sim_parse(text, &path, &err))
        fail_msg("%s", err.cause);
    return path;
}

TEST(only_the_rate_and_the_round_trip_are_needed)
{
    struct lh_sim_path path = parsed(BASE);
    assert_int_equal(path.path.mtu, 4096);
    assert_int_equal(path.path.ack_every, 16);
    assert_int_equal(path.path.window_packets, 0);
    assert_near(path.path.port_bps, 40e9, 0);
    assert_int_equal(path.path.queue_bytes, 25000000);
}

TEST(values_have_the_units_of_options)
{
    struct lh_sim_path path = parsed("sim:rate=5GB/s, rtt=1.5s,mtu=1K,loss=0.01%,recovery=selective,tap=middle,");
    assert_near(path.path.rate_bps, 40e9, 0);
    assert_int_equal(path.path.rtt_ns, 1500000000);
    assert_int_equal(path.path.mtu, 1024);
    assert_near(path.path.loss, 1e-4, 1e-9);
    assert_int_equal(path.path.recovery, LH_RECOVERY_SELECTIVE);
    assert_near(path.tap, 0.5, 0);
    assert_near(parsed(BASE ",tap=25%").tap, 0.25, 0);
    assert_int_equal(parsed("sim:rate=EDR,rtt=1ms").path.framing, LH_FRAMING_INFINIBAND);
}

TEST(dcqcn_takes_the_names_of_mlxconfig_and_keeps_its_other_defaults)
{
    struct lh_sim_path path = parsed(BASE ",RPG_TIME_RESET=5000,clamp-tgt-rate=1,min-time-between-cnps=0");
    const struct lh_dcqcn_settings *dcqcn = lh_path_dcqcn(&path.path);
    assert_int_equal(dcqcn->rpg_time_reset, 5000);
    assert_int_equal(dcqcn->clamp_tgt_rate, 1);
    assert_int_equal(dcqcn->min_time_between_cnps, 0);
    assert_int_equal(dcqcn->dce_tcp_g, 1019);
}

TEST(the_numbers_of_soft_roce_bring_its_recovery)
{
    assert_int_equal(parsed(BASE ",ack-every=66").path.recovery, LH_RECOVERY_SOFT_ROCE);
    assert_int_equal(parsed(BASE ",ack-every=66,recovery=go-back-n").path.recovery, LH_RECOVERY_GO_BACK_N);
    assert_int_equal(parsed(BASE ",window=128").path.recovery, LH_RECOVERY_GO_BACK_N);
}

TEST(an_error_names_its_key_and_gives_an_example)
{
    static const struct {
        const char *text, *cause, *remedy;
    } cases[] = {
        {"sim:", "rate is missing", "rate=40G"},
        {"sim:rate=40G", "rtt is missing", "rtt=5ms"},
        {"sim:rate=40G,rtt=5", "rtt: '5' needs a unit", "5ms"},
        {"sim:rate=-1G,rtt=5ms", "rate: '-1G' is negative", "40G"},
        {"sim:rate=1e30,rtt=5ms", "rate: '1e30' is too large", "40G"},
        {"sim:rate=40G,rtt=11s", "rtt: '11s' is above the limit", "10 s"},
        {BASE ",windw=512", "no key 'windw'", "did you mean window"},
        {BASE ",window", "window has no value", "window=512"},
        {BASE ",window=0", "window: '0' is below", "1"},
        {BASE ",rtt=6ms", "rtt is given twice", "once"},
        {BASE ",mtu=1500", "mtu is not an MTU", "mtu=1024"},
        {BASE ",loss=5", "loss: '5' is above", "100%"},
        {BASE ",recovery=sack", "recovery: 'sack'", "go-back-n, selective"},
        {BASE ",tap=2", "tap: '2'", "client, middle, server"},
        {BASE ",port=10G", "port is slower than rate", "slowest hop"},
        {BASE ",ecn=1M", "ecn does nothing without port", "port=RATE"},
        {BASE ",port=100G,queue=1M,pfc=2M", "pfc is not below queue", "room"},
        {BASE ",other=40G", "other is not below rate", "leave some"},
        {BASE ",port=100G,ecn=2M,ecn-max=1M", "ecn-max needs an ecn below", "lower threshold"},
        {"sim:rate=EDR,rtt=5ms,pause=10%", "pause: InfiniBand", "roce2"},
        {BASE ",framing=iwarp", "framing", "bdp"},
        {BASE ",outage=2s,outage-every=1s", "outage-every", "outage-every=10s"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_sim_path path;
        struct lh_error err;
        assert_false(lh_sim_parse(cases[i].text, &path, &err));
        assert_contains(err.cause, cases[i].cause);
        assert_contains(err.remedy, cases[i].remedy);
    }
}

TEST(a_port_tells_of_itself_and_not_of_the_path)
{
    struct lh_sim_path path = parsed(BASE ",port=100G,mtu=1024,port-mtu=4096");
    struct lh_port *client, *server;
    struct lh_error err;
    assert_true(lh_sim_open(&path, NULL, &client, &server, &err));
    assert_near(client->facts.rate_bps, 100e9, 0);
    assert_int_equal(server->facts.mtu, 4096);
    lh_port_close(server);
    lh_port_close(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_rate_and_the_round_trip_are_needed),
        cmocka_unit_test(values_have_the_units_of_options),
        cmocka_unit_test(dcqcn_takes_the_names_of_mlxconfig_and_keeps_its_other_defaults),
        cmocka_unit_test(the_numbers_of_soft_roce_bring_its_recovery),
        cmocka_unit_test(an_error_names_its_key_and_gives_an_example),
        cmocka_unit_test(a_port_tells_of_itself_and_not_of_the_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
