/* A sender's answer to CNPs, with the timers and steps of an NVIDIA NIC. None of them scales with the round trip. */
#pragma once

#include <stdint.h>

/* Zero it to start. */
struct lh_dcqcn {
    double rate_bps; /* 0 while the QP is not slowed */
    double target_bps;
    double alpha; /* how congested the path has been of late, from 0 to 1 */
    int64_t cut_ps, raised_ps;
    uint32_t raises; /* since the last cut */
};

/* The least time between two CNPs for one QP, and between two cuts. */
enum { LH_DCQCN_CNP_GAP_PS = 4000000 };

void lh_dcqcn_on_cnp(struct lh_dcqcn *dcqcn, double port_bps, int64_t now_ps);

/* Applies the raises that are due, and returns the rate; 0 once it is back at the port's. */
double lh_dcqcn_rate_bps(struct lh_dcqcn *dcqcn, double port_bps, int64_t now_ps);
