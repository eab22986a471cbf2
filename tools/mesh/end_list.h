/* The ends that --from or --to names: each is [USER@]HOST[/DEVICE][=ADDRESS]. */
#pragma once

#include "core/base/option.h"
#include "core/host/device.h"

enum { LH_MESH_ENDS_MAX = 4096, LH_HOST_NAME_BYTES = 256 };

struct lh_listed_end {
    char login[LH_HOST_NAME_BYTES];    /* for ssh or srun */
    char device[LH_DEVICE_NAME_BYTES]; /* empty for the one on the route */
    char address[LH_HOST_NAME_BYTES];  /* by which senders reach it */
};

struct lh_end_list {
    struct lh_words names; /* as results show them: HOST[/DEVICE][=ADDRESS] */
    struct lh_listed_end *ends;
};

/*
 * `devices` may be NULL; otherwise a host that is given without a device has an end for each of that list. Release with
 * lh_end_list_free(), even if it fails.
 */
bool lh_end_list_parse(const char *text, const char *devices, struct lh_end_list *list, struct lh_error *err);

void lh_end_list_free(struct lh_end_list *list);

/* Without the user. */
const char *lh_login_host(const char *login);
