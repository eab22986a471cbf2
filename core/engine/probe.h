/* What a session measures before any run. Each fills in its part of the session's facts. */
#pragma once

#include "core/engine/client.h"

/* The round trip, over RDMA; `rtt_ns` is a guess until then. This also proves our address to the server. */
bool lh_probe_rtt(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err);

/* The largest MTU that passes both ways; `mtu` is the largest to try until then. */
bool lh_probe_mtu(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err);
