#include "advisors/apps/apps.h"

#include "advisors/apps/limits.h"
#include "advisors/apps/plain.h"
#include "advisors/apps/profile.h"
#include "core/base/numbers.h"

const char *const lh_app_names[] = {"none", "perftest", "verbs", "lustre", "nccl", "ucx", "nvmeof", "nfs", NULL};

/* A program either runs any workload that it is told to, or has a profile of its own settings. */
static const struct {
    void (*advise)(const struct lh_evidence *evidence, const struct lh_app_limits *limits, struct lh_finding *finding);
    const struct lh_profile *profile;
    enum lh_app_connection connection;
} apps[LH_COUNT_OF(lh_app_names)] = {
    [LH_APP_PERFTEST] = {.advise = lh_plain_advise_perftest},
    [LH_APP_VERBS] = {.advise = lh_plain_advise_verbs},
    [LH_APP_LUSTRE] = {.profile = &lh_profile_lustre, .connection = LH_APP_BY_CM},
    /* NCCL connects without rdma_cm, but unless told not to it negotiates ECE, as rdma_cm does. */
    [LH_APP_NCCL] = {.profile = &lh_profile_nccl, .connection = LH_APP_EITHER_WAY},
    [LH_APP_UCX] = {.profile = &lh_profile_ucx, .connection = LH_APP_WITHOUT_CM},
    [LH_APP_NVMEOF] = {.profile = &lh_profile_nvmeof, .connection = LH_APP_BY_CM},
    [LH_APP_NFS] = {.profile = &lh_profile_nfs, .connection = LH_APP_BY_CM},
};

struct lh_bounds lh_app_bounds(enum lh_app app)
{
    if (apps[app].profile)
        return apps[app].profile->bounds;
    return apps[app].advise ? lh_plain_bounds : (struct lh_bounds){0};
}

bool lh_app_allows(enum lh_app app, const struct lh_workload *workload)
{
    if (app == LH_APP_NONE)
        return true;
    struct lh_bounds bounds = lh_app_bounds(app);
    uint32_t max_messages = apps[app].profile ? apps[app].profile->max_messages : 0;
    return workload->qps <= bounds.max_qps && workload->depth <= bounds.max_depth &&
           workload->size_bytes <= bounds.max_size_bytes &&
           (max_messages == 0 || (uint64_t)workload->qps * workload->depth <= max_messages);
}

enum lh_app_connection lh_app_connection(enum lh_app app)
{
    return apps[app].connection;
}

void lh_app_advise_within(enum lh_app app, const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                          struct lh_finding *finding)
{
    /* lh_recommend() keeps to what a described bottleneck holds by itself, and a profile must be told. */
    struct lh_app_limits held = lh_app_limits_of_path(evidence, *limits);
    if (apps[app].advise)
        apps[app].advise(evidence, limits, finding);
    else if (apps[app].profile)
        lh_profile_advise(apps[app].profile, evidence, &held, finding);
}

void lh_app_advise(enum lh_app app, const struct lh_evidence *evidence, struct lh_finding *finding)
{
    lh_app_advise_within(app, evidence, &(struct lh_app_limits){0}, finding);
}
