/* The logic of `longhaul sweep`: which points to measure, and what they show. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/tune/trial.h"

/* From the one that changes slowest to the one that changes with every point. */
enum lh_axis { LH_AXIS_OP, LH_AXIS_MTU, LH_AXIS_SIZE, LH_AXIS_DEPTH, LH_AXIS_QPS, LH_AXIS_COUNT };

enum { LH_SWEEP_POINTS_MAX = 10000 };

struct lh_sweep_plan {
    struct {
        size_t count; /* at least 1 */
        const double *values;
    } axes[LH_AXIS_COUNT]; /* borrowed; an MTU of 0 is the path's */
    uint32_t read_depth;
    uint32_t repeats;       /* runs of each point; at least 1 */
    uint32_t double_qps_to; /* if not 0, the one QP count doubles until the rate stops growing, or up to this */
};

enum lh_mark { LH_MARK_NONE, LH_MARK_KNEE, LH_MARK_SIZE_DIP, LH_MARK_UNSTEADY, LH_MARK_FAILED };

/* The names of the values above, in order; the first is NULL. */
extern const char *const lh_mark_names[];

struct lh_sweep_point {
    struct lh_workload workload; /* as asked */
    uint32_t mtu;
    uint32_t wanted, attempts, runs; /* `runs` counts the attempts that gave a rate */
    struct lh_trial trial;           /* the latest run, with the mean goodput of all; or else the failed attempt */
    struct lh_error failure;         /* of the latest attempt that failed */
    double least_bps, most_bps;
    const struct lh_sweep_point *beaten_by; /* a point that differs only by a smaller size, and got more */

    /* lh_sweep_finish() sets these. */
    double predicted_bps;
    struct lh_verdict verdict;
    enum lh_mark mark;
};

struct lh_sweep {
    struct lh_sweep_plan plan;
    enum lh_axis axis; /* the last that has several values: a series is a run of points along it */
    size_t count;      /* of the points that were attempted */
    size_t planned;    /* the most that there can be */
    struct lh_sweep_point *points;
    const double **sizes_in_order; /* into the plan's, smallest first */
    bool rechecking;
    size_t cursor;
    /* Once finished: the first knee that is as good as the fastest point, or that point. */
    const struct lh_sweep_point *best;
    /* The point of that series with the highest setting that is as fast. What holds it is what ends the growth. */
    const struct lh_sweep_point *limited;
};

/* The combinations of the plan's values. */
double lh_sweep_plan_points(const struct lh_sweep_plan *plan);

/* The plan has at most LH_SWEEP_POINTS_MAX points. Release with lh_sweep_close(), whatever this returns. */
bool lh_sweep_open(struct lh_sweep *sweep, const struct lh_sweep_plan *plan, struct lh_error *err);
void lh_sweep_close(struct lh_sweep *sweep);

/* The point to run now, or NULL at the end. It gives the same until that is recorded. */
struct lh_sweep_point *lh_sweep_next(struct lh_sweep *sweep);

/* `failure` is read unless the trial was measured. */
void lh_sweep_record(struct lh_sweep *sweep, struct lh_sweep_point *point, const struct lh_trial *trial,
                     const struct lh_error *failure);

/* Fits the model to the points that there are, marks them, and adds the findings. */
void lh_sweep_finish(struct lh_sweep *sweep, enum lh_app app, struct lh_findings *findings);
