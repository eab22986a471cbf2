/* Tells the NIC's two caps apart: a window counts packets, and a cap on requests counts messages. */
#pragma once

#include "advisors/tune/reading.h"

/* A window is measured with messages so small that it holds about this many: then every ACK frees a small part. */
enum { LH_FINE_MESSAGES = 32 };

/* Needs the state of each point. */
struct lh_nic_caps lh_caps_read(const struct lh_reading *reading, const struct lh_tune *tune);

/* Whether the cap on requests, and not the window, holds a point. */
bool lh_caps_requests_hold(const struct lh_nic_caps *caps, const struct lh_point *point);

/* Needs the caps. The trial whose QPs are worth multiplying; NULL while one QP may yet do more. */
const struct lh_point *lh_caps_unit(const struct lh_reading *reading);

/* The path that the model should take. Its ACK spacing is the one that fits the held trials best. */
struct lh_path lh_caps_path(const struct lh_reading *reading, double rate_bps);
