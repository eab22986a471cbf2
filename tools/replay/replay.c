#include "tools/replay/replay.h"

#include <string.h>

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/replay/playback.h"
#include "tools/replay/prediction.h"

struct settings {
    struct lh_selection selection;
    struct lh_playback_settings playback;
    struct lh_changes changes;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option selection_options[] = {
    {"flow", .type = LH_OPTION_U32, AT(selection.flow), .max = LH_FLOWS_LISTED_MAX - 1,
     .help = "only this flow, as analyze numbers them; 0 has the most payload"},
    {"from", .type = LH_OPTION_I64, AT(selection.from_ns), .unit = LH_UNIT_NS, .max = 0x1p61,
     .help = "only from this time after the first frame"},
    {"to", .type = LH_OPTION_I64, AT(selection.to_ns), .unit = LH_UNIT_NS, .min = 1, .max = 0x1p61,
     .help = "only up to this time after the first frame"},
    {0},
};

static const struct lh_option playback_options[] = {
    {"steps", .type = LH_OPTION_U32, AT(playback.most_steps), .min = 1, .max = 1e6, .fallback = "10000",
     .help = "list so many; unless this is given, text shows the first 40"},
    {"every-ack", .type = LH_OPTION_FLAG, AT(playback.unfolded), .help = "show each ACK, burst and brief wait apart"},
    {"speed", .type = LH_OPTION_DOUBLE, AT(playback.speed), .unit = LH_UNIT_FRACTION, .min = 1e-6, .max = 1e6,
     .value = "FACTOR", .help = "play against the clock: 1 is as it happened, 0.1 ten times slower"},
    {0},
};

static const struct lh_option change_options[] = {
    {LH_QPS_OPTION, .type = LH_OPTION_U32, AT(changes.workload.qps)},
    {LH_DEPTH_OPTION, .type = LH_OPTION_U32, AT(changes.workload.depth)},
    {LH_SIZE_OPTION, .type = LH_OPTION_U64, AT(changes.workload.size_bytes)},
    {"read-depth", 'o', "outs", LH_OPTION_U32, AT(changes.workload.read_depth), .min = 1, .max = UINT8_MAX,
     .help = "READs outstanding on each QP"},
    {"mtu", 'm', .type = LH_OPTION_U32, AT(changes.path.mtu), .unit = LH_UNIT_BYTES,
     .help = "payload bytes in a packet"},
    {"window", .type = LH_OPTION_U32, AT(changes.path.window_packets), .min = 1, .max = LH_WINDOW_MAX,
     .help = "the NIC's cap on unacknowledged packets, per QP"},
    {"rtt", .type = LH_OPTION_I64, AT(changes.path.rtt_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the round trip, without queueing"},
    {"rate", .type = LH_OPTION_DOUBLE, AT(changes.path.rate_bps), .unit = LH_UNIT_BPS, .min = 1e3,
     .max = LH_RATE_MAX_BPS, .help = "of the slowest link"},
    {"loss", .type = LH_OPTION_DOUBLE, AT(changes.path.loss), .unit = LH_UNIT_FRACTION, .max = 0.5,
     .help = "of data packets: 0, or 0.01%"},
    {0},
};

static const char *first_given(const struct lh_call *call, const struct lh_option *options)
{
    for (; options->name; options++)
        if (lh_call_given(call, options->name))
            return options->name;
    return NULL;
}

static bool check(const struct lh_call *call, const struct settings *settings, struct lh_error *err)
{
    const char *change = first_given(call, change_options), *playback = first_given(call, playback_options);
    const char *output = first_given(call, lh_output_options);
    if (change && playback)
        return lh_fail(err, "drop one: a prediction has no timeline", "--%s does not go with --%s", playback, change);
    if (settings->playback.speed > 0 && output && strcmp(output, "quiet") != 0)
        return lh_fail(err, "drop one: playing only prints the steps", "--speed does not go with --%s", output);
    if (!change && call->output.min_rate_bps > 0)
        return lh_fail(err, "give a change, or test the capture with longhaul analyze",
                       "--min-rate tests a prediction");
    if (settings->selection.to_ns != 0 && settings->selection.to_ns <= settings->selection.from_ns)
        return lh_fail(err, "give a span such as --from 1s --to 1.5s", "--to is not after --from");
    return !lh_call_given(call, "mtu") || lh_check_mtu(settings->changes.path.mtu, err);
}

static bool check_selection(const struct lh_selection *selection, const struct lh_analysis *whole, struct lh_error *err)
{
    int64_t length_ns = whole->totals.last_ns - whole->totals.first_ns;
    if (whole->listed_flows > 0 && selection->flow >= whole->listed_flows)
        return lh_fail(err, "list them with longhaul analyze", "--flow: there is no flow %u; the last is %zu",
                       selection->flow, whole->listed_flows - 1);
    if (selection->from_ns > length_ns)
        return lh_fail(err, "count from the first frame, as Wireshark does", "--from: the capture ends after %s",
                       lh_format_time((double)length_ns).text);
    return true;
}

static json_t *observed_of(const struct lh_traffic *traffic)
{
    if (!traffic)
        return LH_JSON_OBJECT({"goodput_bps", json_null()});
    const struct lh_evidence *evidence = &traffic->evidence;
    return LH_JSON_OBJECT({"goodput_bps", lh_json_whole(evidence->goodput_bps)},
                          {"path", lh_json_path(&evidence->path)}, {"workload", lh_json_workload(&evidence->workload)});
}

static enum lh_exit finish(struct lh_call *call, const struct lh_recording *recording, json_t *result,
                           struct lh_error *err)
{
    lh_analysis_add_notes(&recording->whole, &call->findings);
    json_t *common =
        LH_JSON_OBJECT({"file", lh_json_text(recording->path)}, {"observed", observed_of(recording->traffic)});
    return lh_call_finish(call, lh_json_merge(common, result), err);
}

static enum lh_exit predict(struct lh_call *call, const struct lh_recording *recording, struct lh_error *err)
{
    struct lh_changes changes = ((const struct settings *)call->settings)->changes;
    if (!lh_call_given(call, "loss"))
        changes.path.loss = LH_UNKNOWN;
    const struct lh_traffic *traffic = recording->traffic;
    struct lh_what_if what_if = {0};
    if (!traffic)
        lh_error_set(&what_if.refusal, "see what it holds with longhaul analyze", "%s has no RDMA data",
                     recording->flow ? "that part of the capture" : "the capture");
    else if (!lh_what_if(&traffic->evidence, &traffic->verdict, traffic->peak_rate_bps, &changes, call->progress,
                         &what_if, err))
        return LH_EXIT_FAILED;
    lh_what_if_findings(&what_if, &changes, &call->findings);
    json_t *result = lh_prediction_result(&what_if, &changes, traffic ? &traffic->evidence : NULL,
                                          traffic ? traffic->verdict.limit : LH_LIMIT_UNKNOWN);
    return finish(call, recording, result, err);
}

static enum lh_exit play(struct lh_call *call, const struct lh_recording *recording, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if (!recording->flow)
        return finish(call, recording, LH_JSON_OBJECT({"steps", json_array()}), err);
    if (settings->playback.speed > 0)
        return lh_playback_live(recording, &settings->selection, &settings->playback, err) ? LH_EXIT_DONE
                                                                                           : LH_EXIT_FAILED;
    struct lh_playback_settings playback = settings->playback;
    playback.shown_steps = lh_call_given(call, "steps") ? playback.most_steps : LH_REPLAY_SHOWN_STEPS;
    json_t *result = lh_playback_result(recording, &settings->selection, &playback, err);
    return result ? finish(call, recording, result, err) : LH_EXIT_FAILED;
}

static enum lh_exit replay(struct lh_call *call, struct lh_recording *recording, struct lh_error *err)
{
    struct lh_selection selection = ((const struct settings *)call->settings)->selection;
    bool changed = first_given(call, change_options) != NULL;
    if (!check_selection(&selection, &recording->whole, err))
        return LH_EXIT_USAGE;
    selection.one_flow = !changed || lh_call_given(call, "flow");
    if (!lh_recording_select(recording, &selection, err))
        return LH_EXIT_FAILED;
    return changed ? predict(call, recording, err) : play(call, recording, err);
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    if (!check(call, call->settings, err))
        return LH_EXIT_USAGE;
    struct lh_recording recording;
    bool opened = lh_recording_open(&recording, call->operands[0], call->progress, err);
    enum lh_exit status = opened ? replay(call, &recording, err) : LH_EXIT_FAILED;
    lh_recording_close(&recording);
    return status;
}

const struct lh_command lh_command_replay = {
    .name = "replay",
    .summary = "step through a capture, or predict what a change would do to it",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .operands_are_files = true,
    .description =
        "Shows one flow of a capture as a timeline of bursts, waits, ACKs, resends and stalls, with the packets in "
        "flight and Wireshark's frame numbers. It sends nothing to any network.\n\n"
        "With a change, it fits a path and a workload to all that goes between the busiest two hosts, and simulates "
        "them: first unchanged, to show how well the fit reproduces the capture, and then with the change. It names "
        "what it had to assume. A capture that is too thin to fit gets no prediction, and the reason.",
    .examples =
        (const struct lh_example[]){
            {"longhaul replay slow.pcap --from 1s --to 1.2s", "see where the sender waits"},
            {"longhaul replay slow.pcap --speed 0.1", "watch it ten times slower"},
            {"longhaul replay slow.pcap --qps 16 --rate 40G",
             "predict 16 QPs, on a link that the capture never filled"},
            {"longhaul replay nearby.pcap --rtt 60ms", "predict the same workload across a continent"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"What to look at", selection_options},
            {"The timeline", playback_options},
            {"What to change", change_options},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .view = &lh_replay_view,
    .run = run,
};
