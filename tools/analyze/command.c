#include "capture/live/live.h"
#include "core/base/numbers.h"
#include "tools/analyze/analyze.h"
#include "tools/cli/console.h"

struct settings {
    struct lh_live_options live;
    struct lh_analysis_options analysis;
    uint32_t threads;
    enum lh_app app;
};

#define LIVE(member) .offset = offsetof(struct lh_live_options, member)

static const struct lh_option live_options[] = {
    {"interface", 'I', .type = LH_OPTION_TEXT, LIVE(interface), .value = "NAME",
     .help = "capture here instead of reading files: a network interface, \"any\", or an RDMA device"},
    {"time", 'D', .type = LH_OPTION_I64, LIVE(duration_ns), .unit = LH_UNIT_SECONDS, .min = 1e6,
     .help = "stop after so long; otherwise at Ctrl-C"},
    {"filter", .type = LH_OPTION_TEXT, LIVE(filter), .value = "BPF",
     .help = "keep only these packets, in tcpdump's language"},
    {"write", 'w', .type = LH_OPTION_OUTPUT, LIVE(write_path), .help = "also save the packets, as pcap"},
    {"snap-length", .type = LH_OPTION_U32, LIVE(snap_bytes), .unit = LH_UNIT_BYTES, .min = 64, .max = 262144,
     .fallback = "256", .help = "keep so much of each packet"},
    {0},
};

static const struct lh_option reading_options[] = {
    {"rtt", .type = LH_OPTION_I64, .offset = offsetof(struct settings, analysis.rtt_ns), .unit = LH_UNIT_NS, .min = 1,
     .max = LH_RTT_MAX_NS, .help = "the round trip of the idle path, as ping shows it, for a capture that does not"},
    {"threads", .type = LH_OPTION_U32, .offset = offsetof(struct settings, threads), .unit = LH_UNIT_COUNT, .min = 1,
     .max = 1024, .help = "use no more threads than this; the result is the same"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Live capture", live_options, offsetof(struct settings, live)},
    {"Advice", lh_app_options, offsetof(struct settings, app)},
    {"Analysis", reading_options},
    {0},
};

static bool check_usage(const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if (settings->live.interface)
        return !call->operand_count || lh_fail(err, "leave out one of them", "both files and --interface were given");
    if (!call->operand_count)
        return lh_fail(err, "name a capture file, - for standard input, or --interface NAME",
                       "there is nothing to analyze");
    for (const struct lh_option *option = live_options; option->name; option++)
        if (lh_call_given(call, option->name))
            return lh_fail(err, "leave it out; tcpdump -r and editcap can cut a file down", "--%s needs --interface",
                           option->name);
    return true;
}

static struct lh_source *open_source(const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    const struct lh_source_options options = {.threads = settings->threads, .progress = call->progress};
    if (!settings->live.interface)
        return lh_source_open_files((const char *const *)call->operands, call->operand_count, &options, err);
    struct lh_source *source = lh_live_open(&settings->live, &options, err);
    if (source)
        lh_console_note("Capturing on %s%s.", settings->live.interface,
                        settings->live.duration_ns ? "" : " until Ctrl-C");
    return source;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if (!check_usage(call, err))
        return LH_EXIT_USAGE;
    struct lh_source *source = open_source(call, err);
    if (!source)
        return LH_EXIT_FAILED;
    struct lh_analysis analysis;
    enum lh_exit status = LH_EXIT_FAILED;
    if (lh_analysis_read(&analysis, source, &settings->analysis, err)) {
        char advice[1024];
        lh_analysis_explain(&analysis, settings->app, &call->findings);
        if (settings->live.interface)
            lh_finding_detail(lh_findings_find(&call->findings, "no-rdma"), "%s",
                              lh_live_advice(settings->live.interface, advice, sizeof advice));
        else if (analysis.totals.stopped)
            lh_console_note("Interrupted: this is the capture as far as it was read.");
        status = lh_call_finish(call, lh_analyze_document(&analysis, call->operands, call->operand_count), err);
    }
    lh_analysis_free(&analysis);
    lh_source_close(source);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul analyze slow.pcap.gz", "say what limits the traffic, and what to change"},
    {"longhaul analyze sent.pcap received.pcap --html report.html", "one file for each direction; a page with plots"},
    {"longhaul analyze receiver.pcap --rtt 40ms", "add the round trip from ping, which this tap may not show"},
    {"longhaul analyze slow.pcap --for lustre", "give the remedies as Lustre's settings"},
    {"ssh far tcpdump -i mlx5_0 -s 128 -c 1000000 -w - | longhaul analyze -", "analyze a capture on another host"},
    {"longhaul analyze --interface eth0 --time 10 --write run.pcap", "capture for ten seconds, and keep the packets"},
    {0},
};

const struct lh_command lh_command_analyze = {
    .name = "analyze",
    .summary = "say what limits the traffic in a capture",
    .operands = "[FILE...]",
    .max_operands = LH_FILES_MAX,
    .operands_are_files = true,
    .interruptible = true,
    .description =
        "Works out what each sender had in flight and why it stopped, and names the limit: the NIC's window, the send "
        "queue, the READ depth, the link, the application, loss, and more. With too little evidence it says "
        "unknown.\n\n"
        "It reads pcap and pcapng, plain or compressed with gzip or zstd, with RoCE, InfiniBand or iWARP in them. "
        "Several files are one capture, and - is standard input. The capture may come from the sender, the receiver or "
        "anywhere between. It needs both directions, and only the first 128 bytes of each packet.\n\n"
        "An RDMA NIC bypasses the kernel: capture on the RDMA device by its own name, or on a mirror port.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_analyze_view,
    .run = run,
};
