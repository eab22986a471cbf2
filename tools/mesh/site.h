/* Reaching the hosts of a mesh, real or simulated: the options and the steps that mesh and accept share. */
#pragma once

#include "advisors/mesh/mesh.h"
#include "tools/cli/command.h"
#include "tools/measure/connection.h"
#include "tools/mesh/launch.h"

struct lh_site_settings {
    const char *from, *to, *from_file, *to_file;
    enum lh_mesh_pattern pattern;
    enum lh_launch_by launcher;
    int64_t timeout_ns;
};

/* Fills the struct above: --from, --to, --from-file, --to-file, --pattern, --launcher, --timeout. */
extern const struct lh_option lh_site_options[];

/* Whether the call asks for a mesh: it has a list of hosts, or its HOST is a simulated path with hosts=. */
bool lh_site_named(const struct lh_call *call, const struct lh_site_settings *settings);

struct lh_site {
    struct lh_mesh_ends *ends;
    enum lh_mesh_pattern pattern; /* the user's, or the one that the lists suggest */
    char *name;                   /* "a[1-4] to b[1-4]", or the simulated path */
    char *command;                /* "longhaul mesh ...", with the options that reach these hosts */
};

/*
 * The call's one operand, if it has any, is a simulated path. Of `connection` it takes the port, the device, which may
 * be a list, the GID index, the marking, the program and the way of connecting. Release with lh_site_close(), whatever
 * this returns.
 */
enum lh_exit lh_site_open(struct lh_site *site, const struct lh_call *call, const struct lh_site_settings *settings,
                          const struct lh_connection_settings *connection, struct lh_error *err);

void lh_site_close(struct lh_site *site);
