/* Packets that belong to no flow, yet say something of flows: handshakes, pause frames and ICMP. */
#pragma once

#include "capture/flows/table.h"

void lh_track_cm(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_pause(struct lh_tracker *tracker, const struct lh_packet *packet);
void lh_track_too_big(struct lh_tracker *tracker, const struct lh_packet *packet);
