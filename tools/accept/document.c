/* The document of `longhaul accept`. */
#include "tools/cli/document.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "tools/accept/accept.h"
#include "tools/bdp/network.h"

static const char *const step_names[LH_ACCEPT_STEPS] = {"forward", "reverse", "both", "soak"};

static json_t *json_check(const struct lh_check *check)
{
    static const char *const words[] = {
        [LH_CHECK_PASSED] = "PASS", [LH_CHECK_FAILED] = "FAIL", [LH_CHECK_NOT_JUDGED] = "n/a"};
    static const struct {
        const char *measured, *required;
    } keys[] = {[LH_UNIT_COUNT] = {"measured_count", "required_count"},
                [LH_UNIT_BPS] = {"measured_bps", "required_bps"},
                [LH_UNIT_NS] = {"measured_ns", "required_ns"},
                [LH_UNIT_FRACTION] = {"measured_fraction", "required_fraction"}};
    json_t *(*figure)(double) = check->unit == LH_UNIT_FRACTION ? lh_json_real : lh_json_whole;
    return LH_JSON_OBJECT(
        {"id", json_string(check->id)}, {"name", json_string(check->name)},
        {"passed", check->result == LH_CHECK_NOT_JUDGED ? json_null() : json_boolean(check->result == LH_CHECK_PASSED)},
        {"result", json_string(words[check->result])}, {"measured", lh_json_text(check->measured_text)},
        {"required", lh_json_text(check->required_text)}, {keys[check->unit].measured, figure(check->measured)},
        {keys[check->unit].required, figure(check->required)});
}

static json_t *json_run(const struct lh_accept_run *run, enum lh_accept_step step)
{
    const struct lh_accept_direction *forward = &run->directions[LH_END_CLIENT],
                                     *reverse = &run->directions[LH_END_SERVER];
    const struct lh_run_settings *settings = &run->settings;
    json_t *row =
        LH_JSON_OBJECT({"run", json_string(step_names[step])}, {"forward_bps", lh_json_whole(forward->goodput_bps)},
                       {"reverse_bps", lh_json_whole(reverse->goodput_bps)},
                       {"loaded_rtt_ns", lh_json_whole(fmax(forward->loaded_rtt_ns, reverse->loaded_rtt_ns))},
                       {"elapsed_ns", lh_json_whole(run->elapsed_ns)}, {"mtu", lh_json_nonzero(settings->mtu)},
                       {"ack_timeout", lh_json_nonzero(settings->ack_timeout)},
                       {"rate_limit_bps", lh_json_nonzero(settings->rate_limit_bps)},
                       {"connected_by", json_string(settings->by_cm ? "rdma_cm" : "verbs")},
                       {"error", lh_json_nonempty(run->failure.cause)});
    return lh_json_merge(row, lh_json_workload(&settings->workload));
}

static json_t *json_runs(const struct lh_accept_measured *measured)
{
    json_t *runs = json_array();
    for (enum lh_accept_step step = 0; step < LH_ACCEPT_STEPS; step++) {
        const struct lh_accept_run *run = &measured->runs[step];
        if (lh_known(run->elapsed_ns))
            runs = lh_json_append(runs, json_run(run, step));
    }
    return runs;
}

/* Where the requirement on the rate comes from, unless the user stated it. */
static void add_basis(char *text, size_t size_bytes, const struct lh_accept_criteria *criteria,
                      const struct lh_accept_measured *measured)
{
    if (criteria->min_rate_bps > 0 || criteria->link_bps > 0)
        return;
    if (measured->rate_limit_bps < measured->path.rate_bps ||
        (lh_known(measured->rate_limit_bps) && measured->path.rate_bps == 0))
        lh_append(text, size_bytes, " No rate was required, so it is judged against the rate limit of %s.",
                  lh_format_rate(measured->rate_limit_bps).text);
    else if (measured->path.rate_bps > 0)
        lh_append(text, size_bytes, " No rate was required, so it is judged against %s %s.",
                  measured->link_was_timed ? "its own measured" : "the ports'",
                  lh_format_rate(measured->path.rate_bps).text);
}

static json_t *json_summary(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                            const struct lh_checks *checks, bool interrupted)
{
    if (interrupted)
        return json_string("The test was interrupted, so the link has not passed.");
    char text[512] = "";
    if (checks->failed == 0)
        lh_append(text, sizeof text, "The link carries %s each way at once, with a round trip of %s.",
                  lh_format_rate(lh_accept_goodput_bps(&measured->runs[LH_ACCEPT_SOAK])).text,
                  lh_format_time(measured->rtt_ns).text);
    else
        lh_append(text, sizeof text, "The link fails %zu of %zu checks.", checks->failed, checks->count);
    add_basis(text, sizeof text, criteria, measured);
    return json_string(text);
}

json_t *lh_json_accept(const struct lh_accept_criteria *criteria, const struct lh_accept_measured *measured,
                       const struct lh_checks *checks, bool interrupted)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < checks->count; i++)
        rows = lh_json_append(rows, json_check(&checks->items[i]));
    double link_bps = measured->link_was_timed ? measured->path.rate_bps : 0;
    struct lh_path path = measured->path;
    path.rate_bps = criteria->link_bps > 0 ? criteria->link_bps : link_bps;
    return LH_JSON_OBJECT({"passed", json_boolean(checks->failed == 0 && !interrupted)},
                          {"summary", json_summary(criteria, measured, checks, interrupted)}, {"checks", rows},
                          {"interrupted", json_boolean(interrupted)},
                          {"goodput_bps", lh_json_whole(lh_accept_goodput_bps(&measured->runs[LH_ACCEPT_BOTH]))},
                          {"link_rate_bps", lh_json_nonzero(link_bps)}, {"rtt_ns", lh_json_whole(measured->rtt_ns)},
                          {"tail_rtt_ns", lh_json_whole(measured->tail_rtt_ns)},
                          {"path_mtu", lh_json_nonzero(measured->mtu)}, {"runs", json_runs(measured)},
                          {"network", lh_network_json(&path)});
}
