#include "capture/inference/downstream.h"

#include "core/base/numbers.h"

enum { SAMPLES_MAX = 63 };

/* A capture that starts among resends takes them for new packets, whose ACKs then come too soon. That can last until
 * the first resend that it knows for one. */
static int64_t doubtful_until_ns(const struct lh_trace *trace)
{
    const struct lh_flow *flow = trace->flow;
    if (trace->opening || flow->forgetful || !flow->resent_packets)
        return INT64_MIN;
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++)
        if (step->kind == LH_STEP_AGAIN)
            return step->start_ns;
    return INT64_MIN;
}

static int64_t least_downstream_ns(const struct lh_trace *trace)
{
    int64_t sure_from_ns = doubtful_until_ns(trace), sure_ns = -1, doubtful_ns = -1;
    for (const struct lh_ack *ack = trace->acks + 1; ack < trace->acks + trace->ack_count; ack++) {
        int64_t *least_ns = ack->time_ns - ack->sample_ns >= sure_from_ns ? &sure_ns : &doubtful_ns;
        if (ack->sample_ns >= 0 && (*least_ns < 0 || ack->sample_ns < *least_ns))
            *least_ns = ack->sample_ns;
    }
    return sure_ns >= 0 ? sure_ns : doubtful_ns;
}

/* What the ACKs of a flow with resends show, beside the least sample. */
struct survey {
    bool naks;          /* of any kind, or holes in READ data */
    bool clean;         /* some sample has none of those within it */
    int64_t silence_ns; /* the longest between two ACKs */
    int64_t usual_ns;   /* the lower quartile of the samples */
};

static struct survey survey_of(const struct lh_trace *trace)
{
    struct survey survey = {0};
    double samples_ns[SAMPLES_MAX];
    size_t count = 0, stride = (trace->ack_count / SAMPLES_MAX + 1) | 1;
    const struct lh_step *step = trace->flow->steps;
    int64_t nak_ns = INT64_MIN;
    for (size_t i = 1; i < trace->ack_count; i++) {
        const struct lh_ack *ack = &trace->acks[i];
        for (; step <= ack->step; step++)
            nak_ns = step->kind > LH_STEP_ACK ? step->start_ns : nak_ns;
        survey.clean |= ack->sample_ns >= 0 && ack->time_ns - ack->sample_ns > nak_ns;
        if (i > 1)
            survey.silence_ns = LH_MAX(survey.silence_ns, ack->time_ns - ack[-1].time_ns);
        if (ack->sample_ns >= 0 && i % stride == 0 && count < SAMPLES_MAX)
            samples_ns[count++] = (double)ack->sample_ns;
    }
    survey.naks = nak_ns != INT64_MIN;
    survey.usual_ns = count ? (int64_t)lh_quantile(samples_ns, count, 0.25) : 0;
    return survey;
}

/* A NAK is drawn by a later packet than the one it asks for. Under heavy loss it may be all that can be timed. In a
 * capture's first round trip, that packet may have passed unseen. */
static int64_t with_naks(const struct lh_trace *trace, int64_t least_ns)
{
    const struct lh_flow *flow = trace->flow;
    if (flow->rnr_naks || (!trace->opening && least_ns < 0))
        return least_ns;
    int64_t sure_from_ns = flow->first_ns + (trace->opening ? 0 : least_ns);
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
        bool timeable = step->kind == LH_STEP_NAK && step->start_ns >= sure_from_ns;
        const struct lh_burst *later = timeable ? lh_trace_burst_of(trace, step->position + 1) : NULL;
        if (!later || later == trace->bursts || later->step > step)
            continue;
        int64_t sample_ns =
            step->start_ns - lh_step_time_of(later->step, LH_MAX(step->position + 1, later->step->position));
        if (sample_ns >= 0 && (least_ns < 0 || sample_ns < least_ns))
            least_ns = sample_ns;
    }
    return least_ns;
}

/* Resends make samples too long, where an ACK answers a later copy; and too short, where the capture missed the first
 * copy and takes an early resend for it. */
struct lh_downstream lh_downstream_measure(const struct lh_trace *trace)
{
    int64_t by_acks_ns = least_downstream_ns(trace);
    if (!trace->flow->resent_packets)
        return (struct lh_downstream){.least_ns = by_acks_ns};

    struct survey survey = survey_of(trace);
    bool reads = lh_flow_op(trace->flow) == LH_OP_READ;
    bool stands_alone = by_acks_ns < survey.usual_ns / 4 * 3;
    bool no_standing_queue = survey.silence_ns > survey.usual_ns / 2;
    if (stands_alone && no_standing_queue && !survey.naks && !reads)
        return (struct lh_downstream){.least_ns = survey.usual_ns, .first_misleads = true};

    int64_t least_ns = with_naks(trace, by_acks_ns);
    bool all_recover = !survey.clean && least_ns == by_acks_ns;
    /* A capture that starts with a READ that is asked for again seems to be an opening, and its data comes at once. */
    bool at_once = reads && by_acks_ns < survey.usual_ns / 16 && no_standing_queue;
    return (struct lh_downstream){.least_ns = least_ns,
                                  .unsure = at_once || (!trace->opening && (all_recover || (reads && stands_alone)))};
}
