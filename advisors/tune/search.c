#include "advisors/tune/search.h"

#include <stdarg.h>
#include <stdio.h>

#include "advisors/tune/steps.h"
#include "core/base/numbers.h"

bool lh_turn_because(const struct lh_turn *turn, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(turn->trial->why, sizeof turn->trial->why, format, args);
    va_end(args);
    return true;
}

size_t lh_turn_count_of(const struct lh_turn *turn, enum lh_purpose purpose)
{
    size_t count = 0;
    for (size_t i = 0; i < turn->tune->count; i++)
        count += turn->tune->trials[i].purpose == purpose;
    return count;
}

double lh_turn_trials_left(const struct lh_turn *turn)
{
    return (double)turn->task->max_trials - (double)turn->tune->count;
}

bool lh_turn_wants_connection(const struct lh_turn *turn)
{
    return turn->task->connecting != LH_CONNECTING_ONLY_CM && lh_turn_count_of(turn, LH_PURPOSE_CONNECTION) == 0;
}

double lh_power_of_two_below(double value)
{
    return exp2(floor(log2(fmax(value, 1))));
}

void lh_turn_set_pace(const struct lh_turn *turn, double wire_bps)
{
    double pace_bps = wire_bps / lh_wire_factor(&turn->task->path, &turn->trial->asked.workload);
    /* Three digits, so that the command line is the trial. */
    double step_bps = pow(10, floor(log10(pace_bps)) - 2);
    pace_bps = floor(pace_bps / step_bps) * step_bps;
    turn->trial->asked.pace_bps = pace_bps >= lh_unless_zero(turn->task->rate_limit_bps) ? 0 : fmax(pace_bps, 1);
}

/* In the order of their urgency. */
static const struct {
    enum lh_purpose purpose;
    bool (*plan)(const struct lh_turn *turn);
} steps[] = {
    {LH_PURPOSE_BASELINE, lh_step_baseline},   {LH_PURPOSE_TRAIN, lh_step_train},
    {LH_PURPOSE_THIN, lh_step_climb_thinly},   {LH_PURPOSE_BACK_OFF, lh_step_back_off},
    {LH_PURPOSE_RESIZE, lh_step_resize},       {LH_PURPOSE_CONNECTION, lh_step_connect_otherwise},
    {LH_PURPOSE_THIN, lh_step_thin},           {LH_PURPOSE_THIN, lh_step_thin_further},
    {LH_PURPOSE_CLIMB, lh_step_enlarge_reads}, {LH_PURPOSE_CLIMB, lh_step_climb},
    {LH_PURPOSE_TRIM, lh_step_trim},           {LH_PURPOSE_REPEAT, lh_step_repeat},
};

static bool was_tried(const struct lh_tune *tune, const struct lh_trial_settings *settings)
{
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++)
        if (trial->asked.by_cm == settings->by_cm && lh_trials_alike(&trial->asked, settings))
            return true;
    return false;
}

/* A run that could not be set up asked too much of a host, so stay halfway between it and what has worked. */
static void learn_bound(struct lh_tune *tune)
{
    const struct lh_trial *last = &tune->trials[tune->count - 1];
    uint32_t worked = tune->task.start.qps;
    for (const struct lh_trial *trial = tune->trials; trial < last; trial++)
        if (trial->end == LH_TRIAL_MEASURED)
            worked = LH_MAX(worked, trial->asked.workload.qps);
    if (last->end == LH_TRIAL_NEVER_STARTED && last->asked.workload.qps > worked)
        tune->task.max_qps = worked + (last->asked.workload.qps - worked) / 2;
}

struct lh_trial *lh_search_next(struct lh_tune *tune)
{
    if (tune->count >= LH_MIN(tune->task.max_trials, LH_TRIALS_MAX))
        return NULL;
    if (tune->count > 0)
        learn_bound(tune);
    struct lh_reading reading;
    lh_reading_take(&reading, tune);
    if (tune->count > 0 && reading.count == 0)
        return NULL;

    struct lh_turn turn = {.tune = tune, .task = &tune->task, .reading = &reading, .trial = &tune->trials[tune->count]};
    for (size_t i = 0; i < LH_COUNT_OF(steps); i++) {
        *turn.trial = (struct lh_trial){.purpose = steps[i].purpose, .asked = {tune->task.start, reading.by_cm}};
        if (steps[i].plan(&turn) && (steps[i].purpose == LH_PURPOSE_REPEAT || !was_tried(tune, &turn.trial->asked)))
            return turn.trial;
    }
    return NULL;
}
