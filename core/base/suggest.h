/* Finds the word that the user most likely meant. */
#pragma once

#include <stddef.h>

struct lh_suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate is near enough */
    size_t distance;
};

/* Start from {.typed = word}, and offer each candidate. */
void lh_suggestion_offer(struct lh_suggestion *suggestion, const char *candidate);
