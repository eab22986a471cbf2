/* Turns a survey of a host into findings. */
#pragma once

#include "advisors/doctor/quick.h"
#include "advisors/doctor/survey.h"

void lh_doctor_check(const struct lh_survey *survey, const struct lh_host_need *need, struct lh_findings *findings);

/* Those of lh_doctor_check() that concern one port. `spare` says that the host has another that is active. */
void lh_doctor_check_port(const struct lh_surveyed_port *port, bool spare, const struct lh_host_need *need,
                          struct lh_findings *findings);

/* Whether this GID is one to give a program for routed RoCE: RoCE v2 and not link-local, and IPv4 if the port has that.
 */
bool lh_doctor_gid_is_advised(const struct lh_surveyed_port *port, const struct lh_gid *gid);

/* Says how `peer` is reached, and whether RDMA can go that way. `egress` is NULL if none was found, for `why_not`. */
void lh_doctor_check_peer(const struct lh_survey *survey, const char *peer, const struct lh_egress *egress,
                          const struct lh_error *why_not, struct lh_findings *findings);

/* Puts the gravest findings first, and keeps the order among equals. */
void lh_doctor_rank(struct lh_findings *findings);
