/*
 * When the guest is idle, QEMU moves its clock straight to the next timer, so the clock would leap by seconds while a
 * program waits for a host file. A timer that is always microseconds away keeps such a wait near its real length.
 */
#pragma once

#include "core/base/error.h"

/*
 * Takes short naps, at the lowest priority, whenever a 9p request is unanswered. `trace_fd` is a trace_pipe with the
 * events 9p_client_req and 9p_client_res. Returns only if it fails.
 */
void lh_guest_clock_hold(int trace_fd, struct lh_error *err);
