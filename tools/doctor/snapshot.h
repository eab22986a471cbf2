/* The doctor's result, which --compare reads back: its keys are a stored format. docs/schema/doctor.json lists them. */
#pragma once

#include <jansson.h>

#include "advisors/doctor/mlxconfig.h"
#include "advisors/doctor/survey.h"

/* {host, devices[], bridges[], ports[], limits[], gids[]} */
json_t *lh_json_survey(const struct lh_survey *survey);

/* The GIDs to give a program, each with the options that name it. */
json_t *lh_json_advised_gids(const struct lh_survey *survey);

/* `egress` is NULL if none was found. */
json_t *lh_json_peer(const char *peer, const struct lh_egress *egress);

json_t *lh_json_firmwares(const struct lh_firmwares *firmwares);
