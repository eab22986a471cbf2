#include "advisors/tune/trial.h"

#include <stdio.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"

const char *const lh_purpose_names[] = {
    "baseline", "train", "back-off", "resize", "connection", "thin", "climb", "trim", "repeat", NULL,
};

bool lh_trials_alike(const struct lh_trial_settings *one, const struct lh_trial_settings *other)
{
    const struct lh_workload *a = &one->workload, *b = &other->workload;
    return a->size_bytes == b->size_bytes && a->qps == b->qps && a->depth == b->depth &&
           lh_outstanding_messages(a) == lh_outstanding_messages(b) && one->pace_bps == other->pace_bps;
}

const struct lh_trial *lh_trial_compared_with(const struct lh_tune *tune, const struct lh_trial *trial)
{
    if (trial->purpose != LH_PURPOSE_CONNECTION || trial->end != LH_TRIAL_MEASURED)
        return NULL;
    for (const struct lh_trial *earlier = tune->trials; earlier < trial; earlier++)
        if (earlier->end == LH_TRIAL_MEASURED && lh_trials_alike(&earlier->asked, &trial->asked))
            return earlier;
    return NULL;
}

uint32_t lh_outstanding_messages(const struct lh_workload *workload)
{
    bool by_read_depth = workload->op == LH_OP_READ && workload->read_depth;
    return by_read_depth ? LH_MIN(workload->depth, workload->read_depth) : workload->depth;
}

double lh_wire_factor(const struct lh_path *path, const struct lh_workload *workload)
{
    return (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes) /
           (double)workload->size_bytes;
}

struct lh_settings_text lh_format_settings(const struct lh_workload *workload)
{
    struct lh_settings_text settings;
    snprintf(settings.text, sizeof settings.text, "%u QP%s x %u x %s", workload->qps, workload->qps == 1 ? "" : "s",
             lh_outstanding_messages(workload), lh_format_size((double)workload->size_bytes).text);
    return settings;
}
