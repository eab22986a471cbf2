/* Records a session's runs to a file: from the client's RDMA device, a software device's netdev or the simulator's tap.
 */
#pragma once

#include "core/engine/session.h"
#include "core/transport/sim/sim.h"

struct lh_run_capture;

/*
 * It borrows `path`. Release with lh_run_capture_free(), which accepts NULL, after the session. A capture that was not
 * finished leaves no file, and an old one as it was.
 */
struct lh_run_capture *lh_run_capture_new(const char *path, struct lh_error *err);
void lh_run_capture_free(struct lh_run_capture *capture);

/* For lh_sim_open(), if the path is simulated. */
struct lh_sim_tap lh_run_capture_tap(struct lh_run_capture *capture, const struct lh_sim_path *sim_path);

/* The device or netdev that is recorded; empty for a simulated path. */
const char *lh_run_capture_interface(const struct lh_run_capture *capture);

/* Only what passes between these two calls is recorded. The second also returns how many frames the kernel dropped. */
bool lh_run_capture_start(struct lh_run_capture *capture, const struct lh_session_facts *facts, uint32_t control_port,
                          struct lh_error *err);
bool lh_run_capture_finish(struct lh_run_capture *capture, double *dropped_packets, struct lh_error *err);
