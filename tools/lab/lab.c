/* Reads and checks the options, and becomes the script that acts on them: `boot` on the host, `link` in the guest. */
#include "tools/lab/lab.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/wire/path.h"
#include "tools/lab/guest_clock.h"
#include "tools/lab/scripts.h"
#include "tools/watch/library.h"

#define STORY_RATE_BPS 100e6
#define LEAST_RATE_BPS 1e3

enum { BOTH, FORWARD, RETURN, DIRECTIONS };

struct settings {
    double rtt_ns;
    double rate_bps[DIRECTIONS];
    double loss[DIRECTIONS];
    uint32_t link_mtu, hop_mtu;
    const char *netem;
    uint32_t window, ack_every;
    bool iwarp;
    double time_limit_ns;
    bool no_server, change, reset, hold_clock;
};

#define AT(member) .offset = offsetof(struct settings, member)
#define RATE(direction) .type = LH_OPTION_DOUBLE, AT(rate_bps[direction]), .unit = LH_UNIT_BPS, .max = LH_RATE_MAX_BPS
#define LOSS(direction) .type = LH_OPTION_DOUBLE, AT(loss[direction]), .unit = LH_UNIT_FRACTION, .max = 1
/* IPv6 needs 1280. */
#define MTU(member) .type = LH_OPTION_U32, AT(member), .min = 1280, .max = 9216, .value = "BYTES"
#define PACKETS(member) .type = LH_OPTION_U32, AT(member), .min = 1, .max = LH_WINDOW_MAX, .value = "PACKETS"

static const struct lh_option link_options[] = {
    {"rtt", .type = LH_OPTION_DOUBLE, AT(rtt_ns), .unit = LH_UNIT_NS, .max = LH_RTT_MAX_NS, .fallback = "50ms",
     .help = "the round trip"},
    {"rate", RATE(BOTH), .help = "the rate each way, headers included; otherwise none, or 100M in the tour"},
    {"forward-rate", RATE(FORWARD), .help = "the rate from near to far"},
    {"return-rate", RATE(RETURN), .help = "the rate from far to near"},
    {"loss", LOSS(BOTH), .help = "random loss, each way"},
    {"forward-loss", LOSS(FORWARD), .help = "the loss from near to far"},
    {"return-loss", LOSS(RETURN), .help = "the loss from far to near"},
    {"link-mtu", MTU(link_mtu), .fallback = "9000", .help = "the MTU of both ends' netdevs"},
    {"hop-mtu", MTU(hop_mtu), .help = "the MTU of the router, which drops larger packets in silence"},
    {"netem", .type = LH_OPTION_TEXT, AT(netem), .value = "WORDS",
     .help = "more for netem from near to far, such as 'reorder 1%'"},
    {0},
};

static const struct lh_option device_options[] = {
    {"window", PACKETS(window), .help = "the most that a QP keeps unacknowledged; Soft-RoCE's own is 129"},
    {"ack-every", PACKETS(ack_every), .help = "how often a packet asks for an ACK; Soft-RoCE's own is 66"},
    {"iwarp", .type = LH_OPTION_FLAG, AT(iwarp), .help = "use software iWARP in place of Soft-RoCE"},
    {0},
};

static const struct lh_option guest_options[] = {
    {"time-limit", .type = LH_OPTION_DOUBLE, AT(time_limit_ns), .unit = LH_UNIT_SECONDS, .max = 1e15,
     .fallback = "1800", .help = "stop the guest after so much real time; 0 is never"},
    {"no-server", .type = LH_OPTION_FLAG, AT(no_server), .help = "do not start longhaul serve"},
    {"change", .type = LH_OPTION_FLAG, AT(change),
     .help = "inside the lab: change what is given of the link and the devices; `wan` is short for this"},
    {"reset", .type = LH_OPTION_FLAG, AT(reset), .help = "with --change: first go back to how the lab started"},
    {"hold-clock", .type = LH_OPTION_FLAG, AT(hold_clock),
     .help = "the lab runs this itself, to keep its clock from leaping while it waits for a host file"},
    {0},
};

/* The words of the script's command line. */
struct words {
    size_t count;
    char **items;
    bool out_of_memory;
};

enum { SETTING_WORDS_MAX = 32 };

LH_PRINTF(2, 3) static void add(struct words *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&words->items[words->count], format, arguments) < 0)
        words->out_of_memory = true;
    else
        words->count++;
    va_end(arguments);
}

/* Of a setting that has a form for each direction, the one that holds for `direction`; BOTH if none was given. */
static bool pick(const struct lh_call *call, const char *name, int direction, int *form)
{
    char option[32];
    snprintf(option, sizeof option, "%s-%s", direction == FORWARD ? "forward" : "return", name);
    *form = lh_call_given(call, option) ? direction : BOTH;
    return *form != BOTH || lh_call_given(call, name);
}

static void add_link(struct words *words, const struct lh_call *call)
{
    const struct settings *settings = call->settings;
    if (!settings->change || lh_call_given(call, "rtt"))
        add(words, "rtt_ns=%.0f", settings->rtt_ns);
    for (int direction = FORWARD, form; direction <= RETURN; direction++) {
        const char *name = direction == FORWARD ? "forward" : "return";
        if (pick(call, "rate", direction, &form))
            add(words, "%s_bps=%.0f", name, settings->rate_bps[form]);
        else if (!settings->change && call->operand_count == 0)
            add(words, "%s_bps=%.0f", name, STORY_RATE_BPS);
        if (pick(call, "loss", direction, &form))
            add(words, "%s_loss_percent=%g", name, 100 * settings->loss[form]);
    }
    if (lh_call_given(call, "link-mtu"))
        add(words, "link_mtu=%u", settings->link_mtu);
    if (settings->hop_mtu)
        add(words, "hop_mtu=%u", settings->hop_mtu);
    if (settings->netem)
        add(words, "netem=%s", settings->netem);
    if (settings->window)
        add(words, "window=%u", settings->window);
    if (settings->ack_every)
        add(words, "ack_every=%u", settings->ack_every);
    if (settings->iwarp)
        add(words, "iwarp=yes");
}

/* Returns only if it fails. */
static bool become(const struct words *words, struct lh_error *err)
{
    if (words->out_of_memory)
        return lh_fail_memory(err);
    execv(words->items[0], words->items);
    return lh_fail(err, "install bash", "cannot run %s: %s", words->items[0], strerror(errno));
}

static void change_link(struct words *words, const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    add(words, "/run/lab/link");
    if (settings->reset)
        add(words, "reset=yes");
    add_link(words, call);
    become(words, err);
}

static void boot(struct words *words, const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    char program[PATH_MAX];
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) {
        lh_error_set(err, "mount /proc", "cannot find the program's own file: %s", strerror(errno));
        return;
    }
    if (!lh_lab_unpack(folder, err))
        return;
    add(words, "%s/boot", folder);
    add(words, "program=%s", program);
    char library[PATH_MAX];
    if (lh_library_find(library, &(struct lh_error){0}))
        add(words, "library=%s", library);
    add(words, "time_limit_s=%.0f", ceil(settings->time_limit_ns / LH_NS_PER_S));
    add(words, "server=%s", settings->no_server ? "no" : "yes");
    add_link(words, call);
    add(words, "--");
    for (size_t i = 0; i < call->operand_count; i++)
        add(words, "%s", call->operands[i]);
    if (call->operand_count == 0)
        add(words, "story");
    become(words, err);
    lh_lab_remove(folder);
}

static bool check_usage(const struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    bool inside = getenv("LONGHAUL_LAB") != NULL;
    if (settings->change && !inside)
        return lh_fail(err, "run it there, as in: longhaul lab -- 'wan --rtt 10ms; longhaul lat far'",
                       "--change works only inside the lab");
    if (settings->hold_clock)
        return inside || lh_fail(err, "leave it out: the lab runs it itself", "--hold-clock works only inside the lab");
    if (!settings->change && inside)
        return lh_fail(err, "change its link with wan, as in: wan --rtt 10ms", "this is already the lab");
    if (settings->reset && !settings->change)
        return lh_fail(err, "inside the lab, run: wan --reset", "--reset needs --change");
    if (settings->change && call->operand_count > 0)
        return lh_fail(err, "give options only, as in: wan --rtt 10ms", "--change takes no command");
    if (settings->iwarp && (settings->window || settings->ack_every))
        return lh_fail(err, "inside the lab, set net.ipv4.tcp_rmem and tcp_wmem instead",
                       "--window and --ack-every are Soft-RoCE's, and iWARP has TCP's window");
    for (int form = 0; form < DIRECTIONS; form++) /* netem takes a rate below a byte a second for none */
        if (settings->rate_bps[form] > 0 && settings->rate_bps[form] < LEAST_RATE_BPS)
            return lh_fail(err, "give it a unit, as in 100M; 0 is no limit", "a rate of %s is below the least, %s",
                           lh_format_rate(settings->rate_bps[form]).text, lh_format_rate(LEAST_RATE_BPS).text);
    if (!settings->change && settings->no_server && call->operand_count == 0)
        return lh_fail(err, "give a command after --, or leave out --no-server", "the tour needs the server");
    return true;
}

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    if (!check_usage(call, err))
        return LH_EXIT_USAGE;
    if (settings->hold_clock) {
        lh_guest_clock_hold(STDIN_FILENO, err);
        return LH_EXIT_FAILED;
    }
    struct words words = {.items = calloc(SETTING_WORDS_MAX + call->operand_count, sizeof(char *))};
    if (!words.items) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    add(&words, "/bin/bash");
    (settings->change ? change_link : boot)(&words, call, err);
    for (size_t i = 0; i < words.count; i++)
        free(words.items[i]);
    free((void *)words.items);
    return LH_EXIT_FAILED;
}

const struct lh_command lh_command_lab = {
    .name = "lab",
    .summary = "run a command on real verbs, over an emulated long link",
    .operands = "[-- COMMAND...]",
    .max_operands = SIZE_MAX,
    .description =
        "Boots a throwaway Linux guest that has two Soft-RoCE devices and a router with netem between them. It needs "
        "no RDMA hardware, no KVM and no root. With no command it gives a tour at 100 Mb/s: it measures one QP, "
        "diagnoses the capture of that run, and measures again with the recommended QPs.\n\n"
        "The far end is `far` (`far6` over IPv6), and longhaul serve is listening. One word that names no program is "
        "run by bash. The command's output and exit status are the lab's. The guest sees this host's files read-only "
        "and the current folder read-write, and has no outside network.\n\n"
        "Inside, `wan OPTION...` changes the link, `outage 2s` cuts it for a while, and `listening PORT` waits for a "
        "server. The first run downloads Debian's kernel into ~/.cache/longhaul; the first with a device option "
        "builds two drivers there.",
    .examples =
        (const struct lh_example[]){
            {"longhaul lab", "see a window-limited link diagnosed and cured"},
            {"longhaul lab --rtt 100ms --rate 200M -- longhaul tune far", "tune a long link"},
            {"longhaul lab --window 512 --rtt 20ms -- longhaul bw far -m 1024", "try another NIC's window"},
            {"longhaul lab -- '(sleep 3; outage 1s) & longhaul bw far -D 8'", "cut the link in mid-run"},
            {0},
        },
    .groups =
        (const struct lh_option_group[]){
            {"Link", link_options},
            {"Devices", device_options},
            {"Guest", guest_options},
            {0},
        },
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
