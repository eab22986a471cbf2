/* DCQCN: how a sender answers CNPs, as NVIDIA describes it for its NICs. No timer scales with the round trip. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The names and units are mlxconfig's. */
struct lh_dcqcn_settings {
    uint32_t clamp_tgt_rate;                /* every cut sets the target to the rate before it */
    uint32_t clamp_tgt_rate_after_time_inc; /* so does the first cut after a raise by the timer */
    uint32_t rpg_time_reset;                /* us without a cut from one raise to the next */
    uint32_t rpg_byte_reset;                /* the same, in blocks of 64 bytes sent */
    uint32_t rpg_threshold;                 /* raises in each of the first two stages */
    uint32_t rpg_ai_rate;                   /* Mb/s that a raise adds to the target in the second stage */
    uint32_t rpg_hai_rate;                  /* and in the third */
    uint32_t rpg_gd;                        /* a cut takes alpha / 2^rpg_gd of the rate, where alpha is up to 1023 */
    uint32_t rpg_min_dec_fac;               /* the percentage of the rate that a cut keeps at least */
    uint32_t rpg_min_rate;                  /* Mb/s */
    uint32_t rate_to_set_on_first_cnp;      /* Mb/s; 0 is the port's rate */
    uint32_t dce_tcp_g;                     /* the 1024ths of alpha that remain after each period */
    uint32_t dce_tcp_rtt;                   /* that period, in us */
    uint32_t rate_reduce_monitor_period;    /* the least us between cuts */
    uint32_t initial_alpha_value;
    uint32_t min_time_between_cnps; /* us, over all the QPs of the receiver's port */
};

extern const struct lh_dcqcn_settings lh_dcqcn_defaults;

/* One QP's state. Zero it to start. */
struct lh_dcqcn {
    double rate_bps; /* 0 while the QP is not slowed */
    double target_bps;
    double alpha;        /* the share of recent periods that had a CNP, in 1024ths */
    double cnp_ns;       /* when the last CNP came */
    double cut_ns;       /* and the last cut */
    double raise_due_ns; /* when the timer raises the rate next */
    double sent_bytes;   /* toward the next raise */
    uint32_t raises;     /* since the last cut */
    bool clamps;         /* the next cut lowers the target */
};

/* What a QP's state changes by: the NIC's settings, and the rate at which a QP is no longer slowed. */
struct lh_dcqcn_nic {
    const struct lh_dcqcn_settings *settings;
    double port_bps;
};

/* Makes the raises that the timer owes up to `now_ns`. Call it before either of the others. */
void lh_dcqcn_advance(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double now_ns);

void lh_dcqcn_on_cnp(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double now_ns);
void lh_dcqcn_on_sent(struct lh_dcqcn *qp, struct lh_dcqcn_nic nic, double bytes);
