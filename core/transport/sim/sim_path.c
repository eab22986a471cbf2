#include "core/transport/sim/sim_path.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

#define PREFIX "sim:"
#define EXAMPLE PREFIX "rate=40G,rtt=5ms,mtu=1024,window=512"
#define LEAST_RATE_BPS 200e3 /* on a slower link the engine's probes run out of patience */
#define DAY_NS 86400e9
#define QUEUE_MAX_BYTES 0x1p40

enum {
    DEFAULT_ACK_EVERY = 16,
    DEFAULT_READ_DEPTH = 128,
    DEFAULT_SNAP_BYTES = 128,
    REORDER_PACKETS = 4,
};

/* A word stands for its index; on a key that also takes numbers, for its place between `min` and `max`. */
enum type { U32, U64, I64, DOUBLE, FLAG, CHOICE };

struct key {
    const char *name;
    const char *example;
    size_t offset;
    enum type type;
    enum lh_unit unit;
    double min, max;
    const char *const *words;
};

static const char *const cnp_words[] = {"on", "off", NULL};
static const char *const router_words[] = {"ends", "middle", "none", NULL};
static const char *const tap_words[] = {"client", "middle", "server", NULL};

#define AT(member) offsetof(struct lh_sim_path, member)

static const struct key keys[] = {
    {"rate", "40G", AT(path.rate_bps), DOUBLE, LH_UNIT_BPS, LEAST_RATE_BPS, LH_RATE_MAX_BPS},
    {"rtt", "5ms", AT(path.rtt_ns), I64, LH_UNIT_NS, 1, LH_RTT_MAX_NS},
    {"mtu", "1024", AT(path.mtu), U32, LH_UNIT_BYTES, LH_MTU_MIN, LH_MTU_MAX},
    {"window", "512", AT(path.window_packets), U32, LH_UNIT_COUNT, 1, LH_WINDOW_MAX},
    {"ack-every", "16", AT(path.ack_every), U32, LH_UNIT_COUNT, 1, LH_WINDOW_MAX},
    {"loss", "0.01%", AT(path.loss), DOUBLE, LH_UNIT_FRACTION, 0, 1},
    {"recovery", "selective", AT(path.recovery), CHOICE, .words = lh_recovery_names},
    {"max-requests", "128", AT(path.max_requests), U32, LH_UNIT_COUNT, 1, LH_DEPTH_MAX},
    {"framing", "roce2-vlan", AT(path.framing), CHOICE, .words = lh_framing_names},
    {"port", "100G", AT(path.port_bps), DOUBLE, LH_UNIT_BPS, LEAST_RATE_BPS, LH_RATE_MAX_BPS},
    {"port-mtu", "4096", AT(port_mtu), U32, LH_UNIT_BYTES, LH_MTU_MIN, LH_MTU_MAX},
    {"cm-window", "512", AT(cm_window), U32, LH_UNIT_COUNT, 1, LH_WINDOW_MAX},
    {"max-read-depth", "16", AT(max_read_depth), U32, LH_UNIT_COUNT, 1, UINT8_MAX},
    {"adaptive", "10ms", AT(adaptive_ns), I64, LH_UNIT_NS, 1e3, LH_RTT_MAX_NS},
    {"queue", "16M", AT(path.queue_bytes), U64, LH_UNIT_BYTES, 1, QUEUE_MAX_BYTES},
    {"ecn", "200K", AT(path.ecn.min_bytes), U64, LH_UNIT_BYTES, 1, QUEUE_MAX_BYTES},
    {"ecn-max", "2M", AT(path.ecn.max_bytes), U64, LH_UNIT_BYTES, 1, QUEUE_MAX_BYTES},
    {"ecn-chance", "20%", AT(path.ecn.max_chance), DOUBLE, LH_UNIT_FRACTION, 1e-6, 1},
    {"other", "5G", AT(path.other_bps), DOUBLE, LH_UNIT_BPS, 0, LH_RATE_MAX_BPS},
    {"jitter", "100us", AT(jitter_ns), I64, LH_UNIT_NS, 0, LH_RTT_MAX_NS},
    {"loss-burst", "8", AT(loss_burst), DOUBLE, LH_UNIT_COUNT, 1, LH_WINDOW_MAX},
    {"ack-loss", "0.1%", AT(ack_loss), DOUBLE, LH_UNIT_FRACTION, 0, 1},
    {"routers", "none", AT(routers), CHOICE, .words = router_words},
    {"pfc", "128K", AT(path.pfc_bytes), U64, LH_UNIT_BYTES, 1, QUEUE_MAX_BYTES},
    {"marks", "1%", AT(path.marks), DOUBLE, LH_UNIT_FRACTION, 0, 1},
    {"cnp", "off", AT(ignore_marks), FLAG, .words = cnp_words},
    {"pause", "30%", AT(path.pause), DOUBLE, LH_UNIT_FRACTION, 0, 0.99},
    {"rnr", "1%", AT(path.rnr), DOUBLE, LH_UNIT_FRACTION, 0, 1},
    {"reorder", "0.1%", AT(reorder), DOUBLE, LH_UNIT_FRACTION, 0, 1},
    {"reorder-by", "50us", AT(reorder_ns), I64, LH_UNIT_NS, 1, LH_RTT_MAX_NS},
    {"outage", "300ms", AT(outage_ns), I64, LH_UNIT_NS, 1, DAY_NS},
    {"outage-at", "2s", AT(outage_at_ns), I64, LH_UNIT_NS, 0, DAY_NS},
    {"outage-every", "10s", AT(outage_every_ns), I64, LH_UNIT_NS, 1, DAY_NS},
    {"tap", "server", AT(tap), DOUBLE, LH_UNIT_FRACTION, 0, 1, tap_words},
    {"snap", "8K", AT(snap_bytes), U32, LH_UNIT_BYTES, DEFAULT_SNAP_BYTES, UINT16_MAX},
    {"seed", "7", AT(seed), U64, LH_UNIT_COUNT, 0, 0x1p53},
};

/* A key that does nothing without another. */
static const struct {
    const char *key, *needs;
} dependencies[] = {
    {"queue", "port"},         {"ecn", "port"},           {"pfc", "port"},
    {"ecn-max", "ecn"},        {"ecn-chance", "ecn-max"}, {"loss-burst", "loss"},
    {"reorder-by", "reorder"}, {"outage-at", "outage"},   {"outage-every", "outage"},
};

struct parser {
    struct lh_sim_path *out;
    bool given[LH_COUNT_OF(keys)];
    bool infiniband_rate;
};

static const struct key *find_key(const char *name)
{
    for (size_t i = 0; i < LH_COUNT_OF(keys); i++)
        if (strcmp(keys[i].name, name) == 0)
            return &keys[i];
    return NULL;
}

static bool given(const struct parser *parser, const char *name)
{
    return parser->given[find_key(name) - keys];
}

static void advise_word(struct lh_error *err, size_t index, const char *word)
{
    lh_append(err->remedy, sizeof err->remedy, "%s%s", index == 0 ? "use one of " : ", ", word);
}

static bool read_value(const struct key *key, const char *text, double *value, struct lh_error *err)
{
    if (!key->words)
        return lh_unit_parse_within(text, key->unit, key->min, key->max, value, err);
    size_t count = 0;
    while (key->words[count])
        count++;
    for (size_t i = 0; i < count; i++) {
        *value = key->type == DOUBLE ? key->max * (double)i / (double)(count - 1) : (double)i;
        if (strcmp(key->words[i], text) == 0)
            return true;
    }
    if (key->type == DOUBLE && lh_unit_parse_within(text, key->unit, key->min, key->max, value, err))
        return true;
    lh_error_set(err, NULL, "'%.64s' is not one of its values", text);
    for (size_t i = 0; i < count; i++)
        advise_word(err, i, key->words[i]);
    return false;
}

static void store(const struct key *key, double value, struct lh_sim_path *out)
{
    void *member = (char *)out + key->offset;
    switch (key->type) {
    case U32:
    case CHOICE:
        *(uint32_t *)member = (uint32_t)value;
        break;
    case U64:
    case I64:
        *(uint64_t *)member = (uint64_t)value;
        break;
    case DOUBLE:
        *(double *)member = value;
        break;
    case FLAG:
        *(bool *)member = value != 0;
        break;
    }
}

static bool read_setting(struct parser *parser, char *setting, struct lh_error *err)
{
    char *text = setting;
    char *name = strsep(&text, "=");
    name += strspn(name, " ");
    const struct key *key = find_key(name);
    if (!key) {
        lh_error_set(err, NULL, "there is no key '%.64s'", name);
        for (size_t i = 0; i < LH_COUNT_OF(keys); i++)
            advise_word(err, i, keys[i].name);
        lh_error_advise(err, "%s; for example " EXAMPLE, err->remedy);
        return false;
    }
    if (given(parser, name))
        return lh_fail(err, "give each key once, as in " EXAMPLE, "%s is given twice", name);

    double value = 0;
    if (!text || *text == '\0') {
        lh_error_set(err, "give it one", "%s has no value", name);
    } else if (!read_value(key, text, &value, err)) {
        lh_error_prefix(err, "%s", name);
    } else {
        store(key, value, parser->out);
        parser->given[key - keys] = true;
        parser->infiniband_rate |= key->unit == LH_UNIT_BPS && lh_unit_is_infiniband_rate(text);
        return true;
    }
    lh_error_advise(err, "%s; for example %s=%s", err->remedy, name, key->example);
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
    path->queue_bytes = lh_path_queue_bytes(path);
}

static bool check_given(const struct parser *parser, struct lh_error *err)
{
    if (!given(parser, "rate") || !given(parser, "rtt"))
        return lh_fail(err, "give both a rate and a round trip, as in " EXAMPLE, "%s is missing",
                       given(parser, "rate") ? "rtt" : "rate");
    for (size_t i = 0; i < LH_COUNT_OF(dependencies); i++) {
        const struct key *needed = find_key(dependencies[i].needs);
        bool queues = strcmp(needed->name, "port") == 0 && given(parser, "other");
        if (given(parser, dependencies[i].key) && !given(parser, needed->name) && !queues) {
            lh_error_set(err, NULL, "%s does nothing without %s", dependencies[i].key, needed->name);
            lh_error_advise(err, "add it; for example %s=%s", needed->name, needed->example);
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
    if (path->port_bps < path->rate_bps)
        return lh_fail(err, "rate is the slowest hop; for example rate=10G,port=100G", "port is slower than rate");
    if (path->other_bps >= path->rate_bps)
        return lh_fail(err, "leave some of the link; for example rate=10G,other=4G", "other is not below rate");
    if (path->framing == LH_FRAMING_IWARP)
        return lh_fail(err, "calculate an iWARP path with longhaul bdp", "framing: TCP is not simulated");
    if (lh_framing_is_infiniband(path->framing) && (path->pause > 0 || path->pfc_bytes > 0))
        return lh_fail(err, "use Ethernet; for example framing=roce2", "%s: InfiniBand has no pause frames",
                       path->pause > 0 ? "pause" : "pfc");
    if (path->pfc_bytes >= path->queue_bytes || path->ecn.min_bytes >= path->queue_bytes)
        return lh_fail(err, "leave room above it; for example queue=1M,pfc=512K", "%s is not below queue",
                       path->pfc_bytes >= path->queue_bytes ? "pfc" : "ecn");
    if (sim_path->outage_every_ns != 0 && sim_path->outage_every_ns <= sim_path->outage_ns)
        return lh_fail(err, "leave time between outages; for example outage=300ms,outage-every=10s",
                       "outage-every is not longer than outage");
    return true;
}

static bool read_settings(char *settings, struct lh_sim_path *sim_path, struct lh_error *err)
{
    struct parser parser = {.out = sim_path};
    for (char *setting; (setting = strsep(&settings, ","));)
        if (*setting != '\0' && !read_setting(&parser, setting, err))
            return false;
    if (!check_given(&parser, err))
        return false;
    if (parser.infiniband_rate && !given(&parser, "framing"))
        sim_path->path.framing = LH_FRAMING_INFINIBAND;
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
    *sim_path = (struct lh_sim_path){.path = {.mtu = LH_MTU_MAX, .ack_every = DEFAULT_ACK_EVERY}};
    bool read = read_settings(settings, sim_path, err);
    free(settings);
    if (!read)
        lh_error_prefix(err, "simulated path");
    return read;
}
