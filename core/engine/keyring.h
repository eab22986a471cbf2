/*
 * The user's keys, in $XDG_CONFIG_HOME/longhaul. `key` is the user's own, which a server takes by default. Each
 * `ID.key` is the key of a server that this host is paired with.
 */
#pragma once

#include <limits.h>

#include "core/engine/key.h"

/* The user's own key. It is made on first use, and refused if other users can read it. */
bool lh_keyring_own(struct lh_key *key, char path[PATH_MAX], struct lh_error *err);

/* The key that has this id; for an id of zeros, the user's own. False if there is none that can be read. */
bool lh_keyring_find(const struct lh_key_id *id, struct lh_key *key);

/* Keeps a key that a server made beside the others, none of which it replaces. */
bool lh_keyring_add(const char *text, char path[PATH_MAX], struct lh_error *err);
