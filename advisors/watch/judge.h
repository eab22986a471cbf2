/* Gathers watched QPs into groups, and puts each group to the diagnosis. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/watch/watched.h"

/* What the user knows. A zero is "not given". */
struct lh_watch_request {
    int64_t rtt_ns;
    double rate_bps;
    enum lh_app app;
};

/* QPs of one program that did the same work to one peer at the same time, as the path model takes them. */
struct lh_watch_group {
    const struct lh_watched_qp *busiest;
    size_t qp_count;
    bool several_processes;
    double volume; /* the sum of lh_watched_qp_volume() */
    struct lh_observation observation;
    struct lh_diagnosis diagnosis;
};

/* As the program knows them. The evidence counts a boosted QP's lanes instead. 0 if that is not known. */
static inline uint32_t lh_watch_group_qps(const struct lh_watch_group *group)
{
    return group->busiest->lanes > 0 ? (uint32_t)group->qp_count : group->observation.evidence.workload.qps;
}

struct lh_watch_groups {
    size_t count;
    struct lh_watch_group *items; /* the busiest first; release with free() */
};

/*
 * Sorts the QPs, the busiest sender first, and sets each one's group. The groups point into `watched`. A QP whose
 * `start_ns` is 0 sent nothing. False if memory ran out.
 */
bool lh_watch_judge(struct lh_watched *watched, const struct lh_watch_request *request, struct lh_watch_groups *groups);

/* Adds the findings of the busiest groups, the verdict first. With no group it adds none. */
void lh_watch_findings(const struct lh_watched *watched, const struct lh_watch_groups *groups,
                       const struct lh_watch_request *request, struct lh_findings *findings);
