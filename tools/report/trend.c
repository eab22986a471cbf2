#include "tools/report/trend.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "tools/report/figures.h"
#include "tools/report/value.h"

const struct lh_trend_kind lh_trend_kinds[LH_TREND_COUNT] = {
    [LH_TREND_GOODPUT] = {"goodput_bps", "goodput_level_bps", "earlier_goodput_bps", "Goodput", LH_UNIT_BPS, true,
                          "rate-fell"},
    [LH_TREND_RTT] = {"rtt_ns", "rtt_level_ns", "earlier_rtt_ns", "The round trip", LH_UNIT_NS, false, "rtt-rose"},
    [LH_TREND_LOSS] = {"loss_fraction", "loss_level_fraction", "earlier_loss_fraction", "Loss", LH_UNIT_FRACTION, false,
                       "loss-rose"},
};

static struct lh_measured read_goodput(const struct lh_saved *result)
{
    double goodput_bps = lh_value_number(lh_figure_of(result, LH_COMMON_GOODPUT), NULL);
    double repeats_bps = goodput_bps * lh_value_number(result->document, "best.spread_fraction") / 2;
    return (struct lh_measured){goodput_bps,
                                fmax(lh_value_number(result->document, "goodput_margin_bps"), repeats_bps)};
}

/* The margin of lat's median comes from the samples below it, since one stall would swamp the standard deviation. */
static struct lh_measured read_rtt(const struct lh_saved *result)
{
    double rtt_ns = lh_value_number(lh_figure_of(result, LH_COMMON_RTT), NULL);
    double below_ns = rtt_ns - lh_value_number(result->document, "rtt_ns.min");
    return (struct lh_measured){rtt_ns, 2.5 * below_ns / sqrt(lh_value_number(result->document, "samples"))};
}

/* Losses come by chance, so n of them are give or take 2 x sqrt(n), and none stands for up to 3. */
static struct lh_measured read_loss(const struct lh_saved *result)
{
    const json_t *document = result->document, *directions = lh_value_at(document, "directions");
    double message_packets =
        ceil(lh_value_number(document, "settings.size_bytes") / lh_value_number(document, "settings.mtu"));
    double packets = 0, losses = 0;
    for (size_t i = 0; i < json_array_size(directions); i++) {
        const json_t *direction = json_array_get(directions, i);
        double sent = lh_value_number(direction, "completed_messages") * message_packets;
        packets += sent;
        losses += sent * lh_value_number(direction, "loss_fraction");
    }
    if (!directions) {
        packets = lh_value_number(document, "groups.0.data_packets");
        losses = lh_value_number(document, "groups.0.losses");
    }
    double fraction = losses / packets;
    return (struct lh_measured){fraction > 1 ? 1 : fraction, fmax(2 * sqrt(losses), 3) / packets};
}

bool lh_trend_find(struct lh_trend *trend, enum lh_trend_figure figure, const struct lh_saved *results, size_t count,
                   double tolerance_fraction, struct lh_error *err)
{
    static struct lh_measured (*const readers[])(const struct lh_saved *) = {
        [LH_TREND_GOODPUT] = read_goodput, [LH_TREND_RTT] = read_rtt, [LH_TREND_LOSS] = read_loss};
    *trend = (struct lh_trend){.kind = &lh_trend_kinds[figure],
                               .results = calloc(count, sizeof(const struct lh_saved *)),
                               .measured = calloc(count, sizeof *trend->measured)};
    if (!trend->results || !trend->measured)
        return lh_fail_memory(err);
    for (const struct lh_saved *result = results; result < results + count; result++) {
        struct lh_measured measured = readers[figure](result);
        if (!lh_known(measured.value) || measured.value < 0 || lh_value_failed(result->document))
            continue;
        measured.margin = lh_known(measured.margin) ? fmax(measured.margin, 0) : 0;
        trend->results[trend->count] = result;
        trend->measured[trend->count++] = measured;
    }
    struct lh_tolerance tolerance = {tolerance_fraction, .counted = figure == LH_TREND_LOSS};
    if (!lh_levels_find(&trend->levels, trend->measured, trend->count, tolerance, err))
        return false;
    trend->decline = lh_levels_decline(&trend->levels, trend->kind->higher_is_better);
    return true;
}

void lh_trend_free(struct lh_trend *trend)
{
    lh_levels_free(&trend->levels);
    free(trend->measured);
    free((void *)trend->results);
    *trend = (struct lh_trend){0};
}

struct lh_phrase lh_trend_phrase(const struct lh_trend_kind *kind, double before, double after)
{
    struct lh_phrase phrase = {""};
    struct lh_figure from = lh_format(before, kind->unit), to = lh_format(after, kind->unit);
    if (!(before > 0))
        lh_phrase_format(&phrase, "%s rose from nothing to %s", kind->name, to.text);
    else if (after >= 2 * before)
        lh_phrase_format(&phrase, "%s rose from %s to %s, %s times as much", kind->name, from.text, to.text,
                         lh_format_count(after / before).text);
    else
        lh_phrase_format(&phrase, "%s %s by %s, from %s to %s", kind->name, after > before ? "rose" : "fell",
                         lh_format_fraction(fabs(after - before) / before).text, from.text, to.text);
    return phrase;
}

/* A change of host or workload explains a decline as well as a change of the link does. */
static struct lh_phrase settings_that_differ(const struct lh_saved *before, const struct lh_saved *after)
{
    static const struct lh_field settings[] = {
        {"host", "host"},
        {"settings.op", "operation"},
        {"settings.direction", "direction"},
        {"settings.qps", "QPs"},
        {"settings.depth", "depth"},
        {"settings.size_bytes", "message size"},
        {"settings.mtu", "MTU"},
        {"settings.rate_limit_bps", "rate limit"},
    };
    struct lh_phrase list = {""};
    for (const struct lh_field *setting = settings; setting < settings + LH_COUNT_OF(settings); setting++) {
        const json_t *was = lh_value_at(before->document, setting->key);
        const json_t *is = lh_value_at(after->document, setting->key);
        if (was != is && !json_equal(was, is))
            lh_phrase_format(&list, "%s%s", list.text[0] ? ", " : "", setting->label);
    }
    return list;
}

static void advise(const struct lh_trend *trend, const struct lh_saved *before, const struct lh_saved *after,
                   struct lh_finding *finding)
{
    struct lh_phrase differing = settings_that_differ(before, after);
    if (differing.text[0]) {
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Before you blame the link, repeat the run as it was: the runs differ in %s.",
                          differing.text);
        return;
    }
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s",
                          trend->kind == &lh_trend_kinds[LH_TREND_RTT]
                              ? "Ask whether the route changed, or a circuit moved to its protection path."
                              : "See what the first bad run found, and which counters rose in it.");
    if (trend->kind != &lh_trend_kinds[LH_TREND_RTT])
        lh_remedy_line(remedy, "longhaul report %s", lh_shell_word(after->path, "FILE").text);
}

void lh_trend_report(const struct lh_trend *trend, bool dated, struct lh_findings *findings)
{
    const struct lh_decline *decline = &trend->decline;
    if (!decline->best)
        return;
    const struct lh_trend_kind *kind = trend->kind;
    const struct lh_saved *first_bad = trend->results[decline->since->first];
    bool by_user = decline->allowed <= trend->levels.tolerance.fraction * decline->best->value;
    struct lh_phrase claim = lh_trend_phrase(kind, decline->best->value, decline->last->value);
    if (dated)
        lh_phrase_format(&claim, ", starting on %s", lh_phrase_date(first_bad->document).text);
    struct lh_finding *finding =
        lh_findings_add(findings, kind->finding_id, LH_SEVERITY_WARNING, "%s; %s allows a change of %s.", claim.text,
                        by_user ? "--tolerance" : "the runs' own spread", lh_format(decline->allowed, kind->unit).text);
    lh_finding_number(finding, kind->key, decline->last->value);
    lh_finding_number(finding, kind->earlier_key, decline->best->value);
    lh_finding_text(finding, "since", lh_value_text(first_bad->document, "time"));
    lh_finding_text(finding, "file", first_bad->path);
    advise(trend, trend->results[decline->since->first - 1], first_bad, finding);
}
