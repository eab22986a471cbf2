#include "tools/mesh/site.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/mesh/simulated.h"
#include "core/base/shell.h"
#include "core/base/text_file.h"
#include "tools/mesh/remote.h"

#define AT(member) .offset = offsetof(struct lh_site_settings, member)

const struct lh_option lh_site_options[] = {
    {"from", .type = LH_OPTION_TEXT, AT(from), .value = "HOSTS",
     .help = "the senders, as Slurm lists hosts; each is [USER@]HOST[/DEVICE]"},
    {"to", .type = LH_OPTION_TEXT, AT(to), .value = "HOSTS",
     .help = "the receivers; add =ADDRESS to one that senders reach by another name"},
    {"from-file", .type = LH_OPTION_INPUT, AT(from_file), .help = "read the senders from this file"},
    {"to-file", .type = LH_OPTION_INPUT, AT(to_file), .help = "read the receivers from this file"},
    {"pattern", .type = LH_OPTION_CHOICE, AT(pattern), .choices = lh_mesh_pattern_names, .value = "PATTERN",
     .help = "one-to-one, all-to-all in rounds, or many-to-one; otherwise the first, or the last for one receiver"},
    {"launcher", .type = LH_OPTION_CHOICE, AT(launcher), .choices = lh_launch_names, .fallback = "auto",
     .help = "auto takes srun for the nodes of the present Slurm job, and ssh for all others"},
    {"timeout", .type = LH_OPTION_I64, AT(timeout_ns), .unit = LH_UNIT_SECONDS, .min = 2 * LH_NS_PER_S,
     .max = 3600 * LH_NS_PER_S, .fallback = "30", .help = "go on without a host that has not started by then"},
    {0},
};

static bool has_lists(const struct lh_site_settings *settings)
{
    return settings->from || settings->to || settings->from_file || settings->to_file;
}

bool lh_site_named(const struct lh_call *call, const struct lh_site_settings *settings)
{
    struct lh_sim_path sim_path;
    return has_lists(settings) ||
           (call->operand_count > 0 && lh_sim_parse(call->operands[0], &sim_path, &(struct lh_error){0}) &&
            sim_path.path.hosts > 0);
}

static enum lh_exit open_simulated(struct lh_site *site, const char *host, struct lh_error *err)
{
    struct lh_sim_path sim_path;
    if (!lh_sim_named(host)) {
        lh_error_set(err, "give hosts with --from and --to, or a path such as sim:rate=400G,rtt=10ms,hosts=16",
                     "'%.64s' is not a simulated path", host);
        return LH_EXIT_USAGE;
    }
    if (!lh_sim_parse(host, &sim_path, err))
        return LH_EXIT_USAGE;
    if (site->pattern == LH_MESH_MANY_TO_ONE) {
        lh_error_set(err, "drop --pattern, and give the receiver's port as rate=",
                     "a simulated path has a receiver for each sender");
        return LH_EXIT_USAGE;
    }
    site->ends = lh_simulated_ends_open(&sim_path, err);
    if (!site->ends)
        return LH_EXIT_FAILED;
    return lh_mesh_check_pattern(site->pattern, &site->ends->from, &site->ends->to, err) ? LH_EXIT_DONE : LH_EXIT_USAGE;
}

static enum lh_exit read_list(const char *option, const char *text, const char *path, const char *devices,
                              struct lh_end_list *list, struct lh_error *err)
{
    if (!text == !path) {
        lh_error_set(err, "for example --from 'a[01-16]' --to 'b[01-16]', or try sim:rate=400G,rtt=10ms,hosts=16",
                     "a mesh needs either --%s or --%s-file", option, option);
        return LH_EXIT_USAGE;
    }
    char *contents = path ? lh_text_file_read(path, err) : NULL;
    if (path && !contents)
        return LH_EXIT_FAILED;
    bool parsed = lh_end_list_parse(path ? contents : text, devices, list, err);
    free(contents);
    if (!parsed)
        lh_error_prefix(err, "--%s%s", option, path ? "-file" : "");
    return parsed ? LH_EXIT_DONE : LH_EXIT_USAGE;
}

static enum lh_exit open_real(struct lh_site *site, const struct lh_call *call, const struct lh_site_settings *settings,
                              const struct lh_connection_settings *connection, struct lh_error *err)
{
    struct lh_end_list from = {0}, to = {0};
    enum lh_exit status = read_list("from", settings->from, settings->from_file, connection->wish.device, &from, err);
    if (status == LH_EXIT_DONE)
        status = read_list("to", settings->to, settings->to_file, connection->wish.device, &to, err);
    if (!lh_call_given(call, "pattern") && from.names.count > 1 && to.names.count == 1)
        site->pattern = LH_MESH_MANY_TO_ONE;
    if (status == LH_EXIT_DONE &&
        !lh_mesh_check_pattern(site->pattern, &(struct lh_mesh_side){from.names.count, from.names.words},
                               &(struct lh_mesh_side){to.names.count, to.names.words}, err))
        status = LH_EXIT_USAGE;
    if (status != LH_EXIT_DONE) {
        lh_end_list_free(&from);
        lh_end_list_free(&to);
        return status;
    }
    struct lh_remote_settings remote = {
        .launcher = settings->launcher,
        .program = lh_call_given(call, "ssh-program") ? connection->ssh_program : NULL,
        .timeout_ns = settings->timeout_ns,
        .order = {.port = lh_call_given(call, "port") ? connection->port : 0,
                  .gid_index = connection->wish.gid_index,
                  .marking = connection->marking,
                  .has_gid_index = lh_call_given(call, "gid-index"),
                  .has_tos = lh_call_given(call, "tos"),
                  .has_service_level = lh_call_given(call, "sl"),
                  .by_cm = connection->by_cm},
    };
    site->ends = lh_remote_ends_open(&from, &to, &remote, call->progress, err);
    return site->ends ? LH_EXIT_DONE : LH_EXIT_FAILED;
}

static bool describe(struct lh_site *site, const struct lh_call *call, const struct lh_site_settings *settings)
{
    static const char *const kept[] = {"from",        "to",   "from-file", "to-file", "pattern",    "launcher",
                                       "ssh-program", "port", "cm",        "device",  "gid-index",  "tos",
                                       "sl",          "mtu",  "rate",      "threads", "ack-timeout"};
    size_t size_bytes;
    FILE *out = open_memstream(&site->command, &size_bytes);
    if (!out)
        return false;
    fputs("longhaul mesh", out);
    if (call->operand_count > 0)
        fprintf(out, " %s", lh_shell_word(call->operands[0], "PATH").text);
    for (size_t i = 0; i < LH_COUNT_OF(kept); i++) {
        const char *text = lh_call_text(call, kept[i]);
        if (text)
            fprintf(out, " --%s%s%s", kept[i], *text ? " " : "", *text ? lh_shell_word(text, "VALUE").text : "");
    }
    if (fclose(out) != 0 || !site->command)
        return false;
    if (call->operand_count > 0)
        site->name = strdup(call->operands[0]);
    else if (asprintf(&site->name, "%s to %s", settings->from ? settings->from : settings->from_file,
                      settings->to ? settings->to : settings->to_file) < 0)
        site->name = NULL;
    return site->name != NULL;
}

enum lh_exit lh_site_open(struct lh_site *site, const struct lh_call *call, const struct lh_site_settings *settings,
                          const struct lh_connection_settings *connection, struct lh_error *err)
{
    *site = (struct lh_site){.pattern = settings->pattern};
    if (call->operand_count > 0 && has_lists(settings)) {
        lh_error_set(err, "keep one of them; put a list in quotes if it has blanks",
                     "'%.64s' stands beside --from and --to", call->operands[0]);
        return LH_EXIT_USAGE;
    }
    enum lh_exit status = call->operand_count > 0 ? open_simulated(site, call->operands[0], err)
                                                  : open_real(site, call, settings, connection, err);
    if (status != LH_EXIT_DONE || describe(site, call, settings))
        return status;
    lh_fail_memory(err);
    return LH_EXIT_FAILED;
}

void lh_site_close(struct lh_site *site)
{
    lh_mesh_ends_close(site->ends);
    free(site->name);
    free(site->command);
    *site = (struct lh_site){0};
}
