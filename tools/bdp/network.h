/* The settings for the network team, as a part of a result. */
#pragma once

#include <jansson.h>

#include "core/wire/path.h"
#include "tools/report/view.h"

/* For the key "network". It is null unless the path is RoCE, and its rate, round trip and MTU are known. */
json_t *lh_network_json(const struct lh_path *path);

extern const struct lh_field lh_network_fields[];

#define LH_NETWORK_BLOCK                                                                                               \
    {                                                                                                                  \
        LH_BLOCK_FACTS, "For the network team", "network.advice", lh_network_fields                                    \
    }
