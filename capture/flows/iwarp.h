/* iWARP has no ACKs of its own: what is in flight comes from TCP, and where messages end from the frames in it. */
#pragma once

#include "capture/flows/table.h"

void lh_track_tcp(struct lh_tracker *tracker, const struct lh_packet *packet);
