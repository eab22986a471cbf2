#include "tools/explain/explain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "advisors/perftest/reader.h"
#include "core/base/text_file.h"
#include "tools/cli/console.h"
#include "tools/explain/result.h"

struct settings {
    struct lh_explain_request request;
    struct lh_perftest_hints hints;
};

#define REQUEST(member) .offset = offsetof(struct lh_explain_request, member)
#define HINT(member) .offset = offsetof(struct lh_perftest_hints, member)

static const struct lh_option path_options[] = {
    {"rtt", .type = LH_OPTION_I64, REQUEST(rtt_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the path's round trip, as ping gives it"},
    {"rate", .type = LH_OPTION_DOUBLE, REQUEST(rate_bps), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "the rate of its slowest link"},
    {0},
};

static const struct lh_option hint_options[] = {
    {"op", .type = LH_OPTION_CHOICE, HINT(workload.op), .choices = lh_op_names, .help = "the operation"},
    {LH_QPS_OPTION, .type = LH_OPTION_U32, HINT(workload.qps)},
    {LH_DEPTH_OPTION, .type = LH_OPTION_U32, HINT(workload.depth)},
    {"read-depth", 'o', "outs", LH_OPTION_U32, HINT(workload.read_depth), .min = 1, .max = UINT8_MAX,
     .help = "READs outstanding on each QP"},
    {"mtu", 'm', .type = LH_OPTION_U32, HINT(mtu), .unit = LH_UNIT_BYTES, .min = 1, .help = "the RDMA MTU"},
    {0},
};

static bool check_settings(const struct settings *settings, struct lh_error *err)
{
    const struct lh_explain_request *request = &settings->request;
    if (request->app != LH_APP_NONE && (request->rtt_ns == 0 || request->rate_bps == 0))
        return lh_fail(err, "add --rtt and --rate", "--for needs the path, which perftest does not print");
    return settings->hints.mtu == 0 || lh_check_mtu(settings->hints.mtu, err);
}

static bool read_output(const char *path, const struct lh_perftest_hints *hints, struct lh_perftest_output *output,
                        struct lh_error *err)
{
    if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
        lh_console_note("Paste the output, then press Ctrl-D.");
    char *text = lh_text_file_read(path, err);
    if (!text)
        return false;
    bool was_read = lh_perftest_read(text, hints, output, err);
    free(text);
    if (!was_read)
        lh_error_prefix(err, "%s", lh_text_file_name(path));
    return was_read;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    settings->hints.op_known = lh_call_given(call, "op");
    if (!check_settings(settings, err))
        return LH_EXIT_USAGE;
    struct lh_perftest_output output;
    if (!read_output(call->operand_count ? call->operands[0] : "-", &settings->hints, &output, err))
        return LH_EXIT_FAILED;
    struct lh_explanation explanation = lh_perftest_explain(&output, &settings->request, &call->findings);
    json_t *result = lh_explain_result(&output, &explanation);
    lh_perftest_output_free(&output);
    return lh_call_finish(call, result, err);
}

const struct lh_command lh_command_explain = {
    .name = "explain",
    .summary = "read the output of perftest or NCCL, and say what it means",
    .operands = "[FILE]",
    .max_operands = 1,
    .operands_are_files = true,
    .description =
        "Reads what ib_write_bw, ib_send_lat and the other perftest programs print, or their JSON, the tables of "
        "nccl-tests and ucx_perftest, and NCCL's errors, from FILE or from "
        "standard input. The text may be quoted, cut short or only an error. Rates are given in bits per second and "
        "latencies as whole round trips, with any dips, spikes and steps in them and the cause of any error.\n\n"
        "perftest never prints the round trip. With --rtt, explain works out what was in flight and which limit fits; "
        "with --rate too, what would fill the link. It ends with the command that settles what remains open.",
    .examples =
        (const struct lh_example[]){
            {"longhaul explain forum-post.txt", "say what a pasted result or error means"},
            {"ib_write_bw far 2>&1 | longhaul explain --rtt 5ms --rate 40G", "name what limits a run"},
            {"longhaul explain rows.txt --rtt 20ms --op read -q 1 -t 128 -m 4096", "supply what a bare table lacks"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"The path", path_options, offsetof(struct settings, request)},
            {"The run, where the text does not say", hint_options, offsetof(struct settings, hints)},
            {"Advice", lh_app_options, offsetof(struct settings, request.app)},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .view = &lh_explain_view,
    .run = run,
};
