#include "core/transport/sim/sim_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/suggest.h"
#include "core/wire/path_options.h"

#define PREFIX "sim:"
#define EXAMPLE PREFIX "rate=40G,rtt=5ms,mtu=1024,window=512"
#define LEAST_RATE_BPS 200e3 /* on a slower link the engine's probes run out of patience */
#define DAY_NS 86400e9

enum { DEFAULT_READ_DEPTH = 128, DEFAULT_SNAP_BYTES = 128, REORDER_PACKETS = 4, KEYS_MAX = 64 };

static const char *const cnp_words[] = {"on", "off", NULL};
static const char *const router_words[] = {"ends", "middle", "none", NULL};

#define AT(member) .offset = offsetof(struct lh_sim_path, member)
#define COUNT(member) .type = LH_OPTION_U32, AT(member), .min = 1
#define MTU(member) .type = LH_OPTION_U32, AT(member), .unit = LH_UNIT_BYTES, .min = LH_MTU_MIN, .max = LH_MTU_MAX
#define TIME(member) .type = LH_OPTION_I64, AT(member), .unit = LH_UNIT_NS
#define FRACTION(member) .type = LH_OPTION_DOUBLE, AT(member), .unit = LH_UNIT_FRACTION, .max = 1

static const struct lh_option own_keys[] = {
    {"rate", .type = LH_OPTION_DOUBLE, AT(path.rate_bps), .unit = LH_UNIT_BPS, .min = LEAST_RATE_BPS,
     .max = LH_RATE_MAX_BPS},
    {"rtt", TIME(path.rtt_ns), .min = 1, .max = LH_RTT_MAX_NS},
    {"mtu", MTU(path.mtu), .fallback = "4096"},
    {"window", COUNT(path.window_packets), .max = LH_WINDOW_MAX},
    {"loss", FRACTION(path.loss)},
    {"port-mtu", MTU(port_mtu)},
    {"cm-window", COUNT(cm_window), .max = LH_WINDOW_MAX},
    {"max-read-depth", COUNT(max_read_depth), .max = UINT8_MAX},
    {"adaptive", TIME(adaptive_ns), .min = 1e3, .max = LH_RTT_MAX_NS},
    {"cnp", .type = LH_OPTION_CHOICE, AT(cnps), .choices = cnp_words},
    {"stagger", TIME(stagger_ns), .max = LH_NS_PER_S},
    {"jitter", TIME(jitter_ns), .max = LH_RTT_MAX_NS},
    {"loss-burst", COUNT(loss_burst), .max = LH_WINDOW_MAX},
    {"ack-loss", FRACTION(ack_loss)},
    {"reorder", FRACTION(reorder)},
    {"reorder-by", TIME(reorder_ns), .min = 1, .max = LH_RTT_MAX_NS},
    {"outage", TIME(outage_ns), .min = 1, .max = DAY_NS},
    {"outage-at", TIME(outage_at_ns), .max = DAY_NS},
    {"outage-every", TIME(outage_every_ns), .min = 1, .max = DAY_NS},
    {"hosts", COUNT(path.hosts), .max = LH_SIM_HOSTS_MAX},
    {"members", COUNT(members), .max = LH_SIM_MEMBERS_MAX},
    {"slow-host", COUNT(slow_host), .max = LH_SIM_HOSTS_MAX},
    {"slow-port", .type = LH_OPTION_DOUBLE, AT(slow_port_bps), .unit = LH_UNIT_BPS, .min = LEAST_RATE_BPS,
     .max = LH_RATE_MAX_BPS},
    {"tap", FRACTION(tap)},
    {"routers", .type = LH_OPTION_CHOICE, AT(routers), .choices = router_words},
    {"snap", .type = LH_OPTION_U32, AT(snap_bytes), .unit = LH_UNIT_BYTES, .min = DEFAULT_SNAP_BYTES,
     .max = UINT16_MAX},
    {"seed", .type = LH_OPTION_U64, AT(seed), .max = 0x1p53},
    {0},
};

/* The shared tables fit, since a simulated path begins with its struct lh_path. */
_Static_assert(offsetof(struct lh_sim_path, path) == 0, "the path comes first");
static const struct lh_option *const tables[] = {own_keys, lh_path_nic_options, lh_path_congestion_options,
                                                 lh_path_dcqcn_options};

/* A key that does nothing without one of some others. */
static const struct {
    const char *key, *needs[3];
} dependencies[] = {
    {"queue", {"port", "other", "hosts"}},
    {"ecn", {"port", "other", "hosts"}},
    {"pfc", {"port", "other", "hosts"}},
    {"ecn-at", {"ecn"}},
    {"loss-burst", {"loss"}},
    {"reorder-by", {"reorder"}},
    {"outage-at", {"outage"}},
    {"outage-every", {"outage"}},
    {"members", {"hosts"}},
    {"slow-host", {"hosts"}},
    {"slow-host", {"slow-port"}},
    {"slow-port", {"slow-host"}},
};

/* Every key, with the text that was given for it. */
struct keys {
    size_t count;
    struct key {
        const struct lh_option *option;
        const char *text;
    } items[KEYS_MAX];
};

static struct keys all_keys(void)
{
    struct keys keys = {0};
    for (size_t i = 0; i < LH_COUNT_OF(tables); i++)
        for (const struct lh_option *option = tables[i]; option->name && keys.count < KEYS_MAX; option++)
            keys.items[keys.count++].option = option;
    return keys;
}

static struct key *find_key(struct keys *keys, const char *name)
{
    for (size_t i = 0; name && i < keys->count; i++) {
        const struct lh_option *option = keys->items[i].option;
        if (strcmp(option->name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0))
            return &keys->items[i];
    }
    return NULL;
}

/* NULL if the key was not given. */
static const char *given(struct keys *keys, const char *name)
{
    const struct key *key = find_key(keys, name);
    return key ? key->text : NULL;
}

static bool fail_unknown_key(const struct keys *keys, const char *name, struct lh_error *err)
{
    struct lh_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < keys->count; i++) {
        const struct lh_option *option = keys->items[i].option;
        lh_suggestion_offer(&suggestion, option->alias ? option->alias : option->name);
    }
    lh_error_set(err, "see simulator.md in the manual for the keys; for example " EXAMPLE, "there is no key '%.64s'",
                 name);
    if (suggestion.best)
        lh_error_advise(err, "did you mean %s?", suggestion.best);
    return false;
}

/* So that RPG_TIME_RESET can be written as mlxconfig has it. */
static char *plain_name(char *name)
{
    name += strspn(name, " ");
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    return name;
}

static const char *tap_fraction(const char *text)
{
    static const char *const places[][2] = {{"client", "0"}, {"middle", "50%"}, {"server", "100%"}};
    for (size_t i = 0; i < LH_COUNT_OF(places); i++)
        if (strcmp(text, places[i][0]) == 0)
            return places[i][1];
    return text;
}

static bool read_setting(struct keys *keys, char *text, struct lh_sim_path *sim_path, struct lh_error *err)
{
    const char *name = plain_name(strsep(&text, "="));
    struct key *key = find_key(keys, name);
    if (!key)
        return fail_unknown_key(keys, name, err);
    if (key->text)
        return lh_fail(err, "give each key once, as in " EXAMPLE, "%s is given twice", name);
    if (!text || *text == '\0')
        return lh_fail(err, "give it one, as in " EXAMPLE, "%s has no value", name);
    bool is_tap = strcmp(name, "tap") == 0;
    key->text = is_tap ? tap_fraction(text) : text;
    if (lh_option_set(key->option, sim_path, key->text, err))
        return true;
    lh_error_prefix(err, "%s", name);
    if (is_tap)
        lh_error_advise(err, "give one of: client, middle, server; or a fraction of the way, such as 25%%");
    return false;
}

/* Fills in what follows from the rest. */
static void complete(struct lh_sim_path *sim_path)
{
    struct lh_path *path = &sim_path->path;
    if (path->port_bps == 0)
        path->port_bps = path->rate_bps;
    if (sim_path->port_mtu == 0)
        sim_path->port_mtu = path->mtu;
    if (sim_path->max_read_depth == 0)
        sim_path->max_read_depth = DEFAULT_READ_DEPTH;
    if (sim_path->snap_bytes == 0)
        sim_path->snap_bytes = DEFAULT_SNAP_BYTES;
    if (sim_path->reorder_ns == 0)
        sim_path->reorder_ns = (int64_t)ceil(REORDER_PACKETS * 8e9 * path->mtu / path->rate_bps);
    if (sim_path->cnps == LH_SIM_CNPS_OFF)
        path->congestion_control = LH_CONGESTION_NONE;
    path->queue_bytes = lh_path_queue_bytes(path);
}

static bool check_given(struct keys *keys, struct lh_error *err)
{
    if (!given(keys, "rate") || !given(keys, "rtt"))
        return lh_fail(err, "give both a rate and a round trip, as in " EXAMPLE, "%s is missing",
                       given(keys, "rate") ? "rtt" : "rate");
    for (size_t i = 0; i < LH_COUNT_OF(dependencies); i++) {
        const char *key = dependencies[i].key, *const *needs = dependencies[i].needs;
        if (given(keys, key) && !given(keys, needs[0]) && !given(keys, needs[1]) && !given(keys, needs[2])) {
            lh_error_set(err, NULL, "%s does nothing without %s", key, needs[0]);
            lh_error_advise(err, "add %s=%s", needs[0], lh_option_value_name(find_key(keys, needs[0])->option).text);
            return false;
        }
    }
    return true;
}

static bool check_values(const struct lh_sim_path *sim_path, struct lh_error *err)
{
    const struct lh_path *path = &sim_path->path;
    if (!lh_is_power_of_two(path->mtu) || !lh_is_power_of_two(sim_path->port_mtu))
        return lh_fail(err, "use 256, 512, 1024, 2048 or 4096; for example mtu=1024", "%s is not an MTU that RDMA has",
                       lh_is_power_of_two(path->mtu) ? "port-mtu" : "mtu");
    if (sim_path->port_mtu < path->mtu)
        return lh_fail(err, "mtu is the narrowest hop; for example mtu=1024,port-mtu=4096", "port-mtu is below mtu");
    if (path->framing == LH_FRAMING_IWARP)
        return lh_fail(err, "calculate an iWARP path with longhaul bdp", "framing: TCP is not simulated");
    if (sim_path->outage_every_ns != 0 && sim_path->outage_every_ns <= sim_path->outage_ns)
        return lh_fail(err, "leave time between outages; for example outage=300ms,outage-every=10s",
                       "outage-every is not longer than outage");
    if (sim_path->slow_host > path->hosts)
        return lh_fail(err, "count the hosts from 1; for example hosts=4,slow-host=4", "slow-host is above hosts");
    if (sim_path->members > 1 && path->rate_bps / sim_path->members < LEAST_RATE_BPS)
        return lh_fail(err, "raise rate, or lower members", "a member would be slower than 200 kb/s");
    return lh_path_check(path, err);
}

static bool is_infiniband_rate(const char *text)
{
    return text && lh_unit_is_infiniband_rate(text);
}

static bool read_settings(char *settings, struct lh_sim_path *sim_path, struct lh_error *err)
{
    struct keys keys = all_keys();
    *sim_path = (struct lh_sim_path){0};
    for (size_t i = 0; i < keys.count; i++) {
        const struct lh_option *option = keys.items[i].option;
        if (option->fallback && !lh_option_set(option, sim_path, option->fallback, err))
            return false;
    }
    for (char *setting; (setting = strsep(&settings, ","));)
        if (*setting != '\0' && !read_setting(&keys, setting, sim_path, err))
            return false;
    if (!check_given(&keys, err))
        return false;
    if (!given(&keys, "framing") &&
        (is_infiniband_rate(given(&keys, "rate")) || is_infiniband_rate(given(&keys, "port"))))
        sim_path->path.framing = LH_FRAMING_INFINIBAND;
    if (!given(&keys, "recovery"))
        sim_path->path.recovery = lh_path_usual_recovery(&sim_path->path);
    complete(sim_path);
    return check_values(sim_path, err);
}

struct lh_sim_path lh_sim_path_of(const struct lh_path *path)
{
    struct lh_sim_path sim_path = {.path = *path};
    complete(&sim_path);
    return sim_path;
}

bool lh_sim_named(const char *host)
{
    return strncmp(host, PREFIX, strlen(PREFIX)) == 0;
}

bool lh_sim_parse(const char *host, struct lh_sim_path *sim_path, struct lh_error *err)
{
    if (!lh_sim_named(host))
        return lh_fail(err, "write it as " EXAMPLE, "'%.64s' is not a simulated path", host);
    char *settings = strdup(host + strlen(PREFIX));
    if (!settings)
        return lh_fail_memory(err);
    bool read = read_settings(settings, sim_path, err);
    free(settings);
    if (!read)
        lh_error_prefix(err, "simulated path");
    return read;
}
