#include "tools/boost/boost.h"

#include <string.h>

#include "advisors/watch/boosted.h"
#include "core/engine/keyring.h"
#include "preload/stripe/throttle.h"
#include "tools/watch/program.h"

struct settings {
    struct lh_watch_settings watch; /* its peer is where to look, and filters nothing */
    uint32_t lanes, port;
    double most_bps;
    const char *key_file;
    struct lh_key key;
    char key_path[PATH_MAX];
};

#define SETTING(member) .offset = offsetof(struct settings, member)

static const struct lh_option lane_options[] = {
    {"lanes", .type = LH_OPTION_U32, SETTING(lanes), .min = 1, .max = LH_LANES_MAX,
     .help = "open this many for each QP that needs them, even on a short link"},
    {"rate-limit", .type = LH_OPTION_DOUBLE, SETTING(most_bps), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "the most goodput for the lanes of each QP"},
    {0},
};

static const struct lh_option peer_options[] = {
    {"key-file", .type = LH_OPTION_INPUT, SETTING(key_file), .help = "the key of both ends, in place of your own"},
    {"peer", .type = LH_OPTION_TEXT, SETTING(watch.peer_text), .value = "HOST",
     .help = "the other end, if its GID is not an IP address, as on InfiniBand"},
    {"port", 'p', .type = LH_OPTION_U32, SETTING(port), .min = 1, .max = UINT16_MAX + 1 - LH_BOOST_PORTS,
     .fallback = "18526",
     .help = "the first TCP port, the same at both ends; each process takes the next that is free"},
    {0},
};

static void prepare(const struct lh_call *call, struct lh_records *records)
{
    const struct settings *settings = call->settings;
    records->boost = (struct lh_boost_settings){
        .enabled = true,
        .port = (uint16_t)settings->port,
        .lanes = settings->lanes,
        .most_bps = settings->most_bps,
        .peer = settings->watch.peer,
    };
    _Static_assert(sizeof records->boost.key == sizeof settings->key.bytes, "the library takes the whole key");
    memcpy(records->boost.key, settings->key.bytes, sizeof records->boost.key);
}

static void add_findings(struct lh_call *call, const struct lh_watched *watched)
{
    const struct settings *settings = call->settings;
    const char *key_path = settings->key_file ? settings->key_file : settings->key_path;
    lh_boosted_findings(watched, key_path, settings->port, &call->findings);
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (settings->key_file && strcmp(settings->key_file, "-") == 0) {
        lh_error_set(err, "give the key in a file", "--key-file: standard input is the program's");
        return LH_EXIT_USAGE;
    }
    if (!lh_watch_check_settings(&settings->watch, err))
        return LH_EXIT_USAGE;
    if (settings->key_file ? !lh_key_read(settings->key_file, &settings->key, err)
                           : !lh_keyring_own(&settings->key, settings->key_path, err))
        return LH_EXIT_FAILED;
    struct lh_watch_settings every_qp = {.request = settings->watch.request};
    return lh_watch_program(call, &every_qp, &(struct lh_watch_additions){prepare, add_findings}, err);
}

const struct lh_command lh_command_boost = {
    .name = "boost",
    .summary = "give a program with few QPs the whole of a long link",
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .description =
        "Runs COMMAND, unchanged, and stripes the large WRITEs and READs of each of its RC QPs over as many hidden "
        "QPs, or lanes, as the link needs. Run both ends under boost, with the same key: copy ~/.config/longhaul/key "
        "from one host to the other. Without a boosted peer the program runs as it would have, and the report says "
        "why.\n\n"
        "Completions, SENDs, immediates, atomics, small WRITEs and the last 64 bytes of each WRITE keep their order. "
        "The rest of a large WRITE may land before earlier requests to other addresses, as with adaptive routing. "
        "boost has run only on Soft-RoCE.\n\n"
        "Standard input, standard output, signals and the exit status are the program's. The report is that of watch, "
        "and goes to standard error, or to the files that you name.",
    .examples =
        (const struct lh_example[]){
            {"longhaul boost -- ib_write_bw -s 4M", "one end"},
            {"longhaul boost -- ib_write_bw -s 4M far", "and the other"},
            {"longhaul boost --rate-limit 20G -- ./transfer far", "leave room on a shared link"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"Lanes", lane_options},
            {"Finding the other end", peer_options},
            {"The path, for the report", lh_watch_path_options},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .view = &lh_watch_view,
    .run = run,
};
