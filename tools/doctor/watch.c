#include "tools/doctor/watch.h"

#include <stdlib.h>
#include <time.h>

#include "advisors/doctor/watch.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"

/* Takes a new reading into `last`. */
static void note_moves(const struct lh_survey *survey, const struct lh_surveyed_port *port, int64_t elapsed_ns,
                       struct lh_counters *last)
{
    struct lh_counters now;
    lh_survey_counters(survey, port, &now);
    for (size_t i = 0; i < now.count; i++) {
        const char *name = now.items[i].name;
        const struct lh_counter_meaning *meaning = lh_counter_meaning(name);
        double rise = lh_counter_rise(last, &now, name);
        if (rise > 0 && meaning->counted != LH_COUNTED_TRAFFIC)
            lh_console_note("%6.1f s  %s  %s +%.0f%s%s", (double)elapsed_ns / LH_NS_PER_S, port->name, name, rise,
                            meaning->meaning ? ": " : "", meaning->meaning ? meaning->meaning : "");
    }
    *last = now;
}

static json_t *add_rows(json_t *rows, const struct lh_surveyed_port *port, const struct lh_counters *last,
                        int64_t elapsed_ns)
{
    for (size_t i = 0; i < last->count; i++) {
        const char *name = last->items[i].name;
        double rise = lh_counter_rise(&port->counters, last, name);
        if (rise > 0)
            rows = lh_json_append(rows,
                                  LH_JSON_OBJECT({"device", lh_json_text(port->device->name)},
                                                 {"port", json_integer(port->port->number)},
                                                 {"name", lh_json_text(name)}, {"rise", lh_json_whole(rise)},
                                                 {"per_second", lh_json_real(rise * LH_NS_PER_S / (double)elapsed_ns)},
                                                 {"meaning", lh_json_text(lh_counter_meaning(name)->meaning)}));
    }
    return rows;
}

/* There is no sampler for a copy of sysfs, or where netlink is barred. False if memory ran out. */
static bool pass_time(struct lh_sampler *sampler, int64_t time_ns)
{
    if (sampler)
        return lh_sampler_run(sampler, lh_clock_now_ns() + time_ns);
    nanosleep(&(struct timespec){time_ns / LH_NS_PER_S, time_ns % LH_NS_PER_S}, NULL);
    return true;
}

json_t *lh_doctor_watch(const struct lh_survey *survey, struct lh_sampler *sampler, int64_t duration_ns,
                        int64_t interval_ns, struct lh_findings *findings)
{
    struct lh_counters *last = calloc(survey->port_count + 1, sizeof *last);
    if (!last)
        return NULL;
    for (size_t i = 0; i < survey->port_count; i++)
        last[i] = survey->ports[i].counters;
    lh_console_note("Watching the counters %s%s.", duration_ns ? "for " : "until Ctrl-C",
                    duration_ns ? lh_format_time((double)duration_ns).text : "");

    int64_t start_ns = lh_clock_now_ns();
    int64_t elapsed_ns = 0;
    do {
        int64_t nap_ns = duration_ns ? LH_MIN(interval_ns, duration_ns - elapsed_ns) : interval_ns;
        if (!pass_time(sampler, nap_ns)) {
            free(last);
            return NULL;
        }
        elapsed_ns = lh_clock_now_ns() - start_ns;
        for (size_t i = 0; i < survey->port_count; i++)
            note_moves(survey, &survey->ports[i], elapsed_ns, &last[i]);
    } while (!lh_interrupted() && (duration_ns == 0 || elapsed_ns < duration_ns));

    json_t *traffic = sampler ? lh_sampler_result(sampler, findings) : json_null(), *rows = json_array();
    for (size_t i = 0; i < survey->port_count; i++) {
        rows = add_rows(rows, &survey->ports[i], &last[i], elapsed_ns);
        lh_doctor_counters(survey->ports[i].name, &survey->ports[i].counters, &last[i], findings);
    }
    free(last);
    return LH_JSON_OBJECT({"duration_ns", json_integer(elapsed_ns)}, {"counters", rows}, {"traffic", traffic});
}
