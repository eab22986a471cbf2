#include "tools/serve/serve.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/engine/end.h"
#include "core/engine/keyring.h"
#include "core/engine/server.h"
#include "tools/cli/console.h"

struct settings {
    struct lh_server_settings server;
    struct lh_words allow;
    const char *key_file;
    bool quiet;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option listening_options[] = {
    {"port", 'p', .type = LH_OPTION_U32, AT(server.port), .max = UINT16_MAX, .fallback = "18525",
     .help = "the TCP port; 0 takes any that is free"},
    {"bind", .type = LH_OPTION_TEXT, AT(server.bind), .value = "ADDRESS", .help = "listen on this address alone"},
    {"allow", .type = LH_OPTION_WORDS, AT(allow), .value = "CIDR,...",
     .help = "admit only clients in these networks, and ask for no key unless --key-file is given"},
    {"key-file", .type = LH_OPTION_INPUT, AT(key_file), .help = "admit only clients that have this file's key"},
    {"once", .type = LH_OPTION_FLAG, AT(server.once), .help = "serve one client, and end when it has left"},
    {"wait", .type = LH_OPTION_I64, AT(server.wait_ns), .unit = LH_UNIT_SECONDS, .max = LH_RUN_MAX_NS,
     .help = "end if no client has been admitted by then"},
    {"quiet", .type = LH_OPTION_FLAG, AT(quiet), .help = "log no clients"},
    {0},
};

static const struct lh_option cap_options[] = {
    {"max-clients", .type = LH_OPTION_U32, AT(server.max_clients), .max = UINT16_MAX, .fallback = "64",
     .help = "the most clients at once"},
    {"max-memory", .type = LH_OPTION_U64, AT(server.caps.memory_bytes), .unit = LH_UNIT_BYTES,
     .max = LH_MEMORY_MAX_BYTES, .fallback = "4G", .help = "the most that all runs together may pin"},
    {"max-qps", .type = LH_OPTION_U32, AT(server.caps.qps), .max = LH_QPS_MAX, .fallback = "4096",
     .help = "the most QPs in all runs together"},
    {"max-time", .type = LH_OPTION_I64, AT(server.caps.run_ns), .unit = LH_UNIT_SECONDS, .max = LH_RUN_MAX_NS,
     .fallback = "3600", .help = "the longest run"},
    {"max-session", .type = LH_OPTION_I64, AT(server.session_ns), .unit = LH_UNIT_SECONDS, .max = LH_RUN_MAX_NS,
     .fallback = "14400", .help = "the longest that one client may stay"},
    {"max-rate", .type = LH_OPTION_DOUBLE, AT(server.caps.rate_bps), .unit = LH_UNIT_BPS, .min = 1e3,
     .max = LH_RATE_MAX_BPS, .help = "the goodput of all runs together, in each direction"},
    {0},
};

static const struct lh_option device_options[] = {
    {"device", 'd', "ib-dev", LH_OPTION_TEXT, AT(server.wish.device), .value = "NAME",
     .help = "the RDMA device, if not the one on the route to each client"},
    {"ib-port", 'i', .type = LH_OPTION_U32, AT(server.wish.port), .min = 1, .max = UINT8_MAX,
     .help = "the device's port"},
    {"gid-index", 'x', .type = LH_OPTION_U32, AT(server.wish.gid_index), .max = UINT8_MAX,
     .help = "the GID, if not that of the address that the client called"},
    {0},
};

static void log_client(void *context, const char *client, const char *text)
{
    (void)context;
    char stamp[32] = "";
    struct tm now;
    const char *journal = getenv("JOURNAL_STREAM"); /* systemd's log has times of its own */
    if (!(journal && *journal) && gmtime_r(&(time_t){time(NULL)}, &now))
        strftime(stamp, sizeof(stamp), "%FT%TZ ", &now);
    lh_console_note("%s%s: %s", stamp, client, text);
}

static bool should_stop(void *context)
{
    (void)context;
    return lh_interrupted();
}

static void announce_cap(const char *name, double cap, enum lh_unit unit, const char *after)
{
    printf("%s %s%s", name, cap > 0 ? lh_format(cap, unit).text : "none", after);
}

/* systemd gives the service a folder of its own, which only root can read. */
static void announce_pairing(const char *key_path)
{
    bool service = getenv("STATE_DIRECTORY") != NULL;
    const struct passwd *user = service ? NULL : getpwuid(geteuid());
    char host[HOST_NAME_MAX + 1] = "", destination[sizeof host + LOGIN_NAME_MAX];
    gethostname(host, sizeof host - 1);
    snprintf(destination, sizeof destination, "%s%s%s", user ? user->pw_name : "", user ? "@" : "", host);
    /* The path passes through a shell at each end. */
    printf("Only clients that have its key can run tests. %s, run there:\n"
           "  ssh %s %scat %s | longhaul pair\n",
           service ? "To pair a host" : "To pair a host that does not share this home folder",
           lh_shell_word(destination, "HOST").text, service ? "sudo " : "",
           lh_shell_word(lh_shell_word(key_path, "FILE").text, "FILE").text);
}

static void announce_admitted(const struct settings *settings)
{
    printf("Anyone %s", settings->allow.count ? "in" : "who can reach that port");
    for (size_t i = 0; i < settings->allow.count; i++)
        printf("%s %s", i == 0 ? "" : ",", settings->allow.words[i]);
    printf("%s can run tests.\n", settings->server.key ? ", and has the key," : "");
}

static void announce(const struct settings *settings, uint32_t port, const char *own_key_path)
{
    const struct lh_server_settings *server = &settings->server;
    printf(LH_LISTENING "%u of %s.\n", port, server->bind ? server->bind : "every address");
    if (own_key_path)
        announce_pairing(own_key_path);
    else
        announce_admitted(settings);
    announce_cap("Caps: clients", server->once ? 1 : server->max_clients, LH_UNIT_COUNT, "; ");
    announce_cap("memory", (double)server->caps.memory_bytes, LH_UNIT_BYTES, "; ");
    announce_cap("QPs", server->caps.qps, LH_UNIT_COUNT, "; ");
    announce_cap("run", (double)server->caps.run_ns, LH_UNIT_NS, "; ");
    announce_cap("session", (double)server->session_ns, LH_UNIT_NS, "; ");
    announce_cap("rate", server->caps.rate_bps, LH_UNIT_BPS, ".\n");
    fflush(stdout);
}

/* No failure: a device may come later, and each client is told why it cannot measure. */
static void warn_without_device(const char *name)
{
    struct lh_devices devices;
    if (lh_devices_read(LH_SYSFS, name, &devices, &(struct lh_error){0}) && devices.count == 0)
        lh_console_note("This host has no RDMA device%s%s yet; see 'longhaul doctor'.", name ? " called " : "",
                        name ? name : "");
    lh_devices_free(&devices);
}

static enum lh_exit run_serve(struct lh_call *call, struct lh_error *err)
{
    struct settings settings = *(struct settings *)call->settings;
    struct lh_network allowed[LH_WORDS_MAX];
    struct lh_key key;
    for (size_t i = 0; i < settings.allow.count; i++)
        if (!lh_network_parse(settings.allow.words[i], &allowed[i], err)) {
            lh_error_prefix(err, "--allow");
            return LH_EXIT_USAGE;
        }
    if (lh_call_given(call, "allow") && settings.allow.count == 0) {
        lh_error_set(err, "give it a network, such as 192.0.2.0/24", "--allow is empty");
        return LH_EXIT_USAGE;
    }
    if (settings.key_file && !lh_key_read(settings.key_file, &key, err))
        return LH_EXIT_FAILED;
    char key_path[PATH_MAX];
    bool by_own_key = !settings.key_file && settings.allow.count == 0;
    if (by_own_key && !lh_keyring_own(&key, key_path, err))
        return LH_EXIT_FAILED;
    settings.server.key = settings.key_file || by_own_key ? &key : NULL;
    settings.server.allowed = allowed;
    settings.server.allowed_count = settings.allow.count;
    settings.server.wish.has_gid_index = lh_call_given(call, "gid-index");
    settings.server.open_port = lh_end_open;
    settings.server.log = log_client;
    settings.server.should_stop = should_stop;
    lh_console_set_quiet(settings.quiet);

    struct lh_server *server = lh_server_open(&settings.server, err);
    if (!server)
        return LH_EXIT_FAILED;
    announce(&settings, lh_server_port(server), by_own_key ? key_path : NULL);
    warn_without_device(settings.server.wish.device);
    bool served = lh_server_run(server, err);
    lh_server_close(server);
    return served ? LH_EXIT_DONE : LH_EXIT_FAILED;
}

static const struct lh_example examples[] = {
    {"longhaul serve", "serve your own clients, until Ctrl-C"},
    {"longhaul serve --allow 192.0.2.0/24 --key-file /etc/longhaul/key", "leave it running on a shared network"},
    {"longhaul serve --max-rate 10G --max-time 60", "keep tests small on a production link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Clients", listening_options, 0},
    {"Caps (0 lifts any but the rate's)", cap_options, 0},
    {"Device", device_options, 0},
    {0},
};

const struct lh_command lh_command_serve = {
    .name = "serve",
    .summary = "be the far end for the commands that measure",
    .operands = "",
    .interruptible = true,
    .description =
        "Admits only clients that have your key, which it makes on first use in $XDG_CONFIG_HOME/longhaul or "
        "~/.config/longhaul. Its first lines give the command that pairs another host. --allow and --key-file each "
        "take the place of that key.\n\n"
        "Serves several clients at once, and tells each if another ran at the same time. Clients choose every setting, "
        "within the caps. "
        "It needs no root, only a memlock limit that covers the runs.\n\n"
        "It exposes only cleared scratch memory, and sends no bulk data until a client has proved over RDMA that it is "
        "at the address that it gave. It outlives any client: one that dies or falls silent is dropped within 20 s in "
        "a run, and within 60 s between runs.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .run = run_serve,
};
