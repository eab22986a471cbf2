/* Seeded random paths that are no kinder than a network, and their captures. */
#pragma once

#include "random_path.h"

struct captured_trial {
    struct trial trial;
    double start; /* the fraction of the run that has passed when the capture starts */
};

/*
 * The tap is at either end or anywhere between, and a third of the paths have no router. Half have a port that is
 * faster than the link, a third have jitter, and a fifth are captured late. A third have a fault, and a tenth a sender
 * that is paced.
 */
struct captured_trial captured_trial_draw(uint32_t seed);

/* Runs the trial, and writes its capture to `file`. False if the run failed, which still leaves a capture. */
bool captured_trial_run(const struct captured_trial *captured, const char *file, struct lh_simulated *simulated);
