#include "core/base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "core/base/numbers.h"

enum { LONGEST = 32 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST);
    size_t b_length = strnlen(b, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t least = i + j;
            if (i > 0 && j > 0)
                least =
                    LH_MIN(LH_MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = LH_MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_length][b_length];
}

void lh_suggestion_offer(struct lh_suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->typed);
    size_t allowed = LH_MAX(1, (length + 1) / 3);
    size_t distance = edit_distance(suggestion->typed, candidate);
    if (length >= 2 && strncmp(suggestion->typed, candidate, LH_MIN(length, strlen(candidate))) == 0)
        distance = LH_MIN(distance, allowed);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
