/* A simulated path whose ports can be made to fail, to carry bytes, and to spoil them. One test uses it at a time. */
#pragma once

#include <jansson.h>

#include "core/engine/session.h"

struct rig {
    _Atomic uint64_t calls;  /* into the transport, of those that can fail */
    uint64_t failing_call;   /* counted from 1; 0 for none */
    _Atomic uint64_t copies; /* messages whose bytes were carried */
    uint64_t spoiled_copy;   /* counted from 1; 0 for none */
    _Atomic int open_groups;
};
extern struct rig rig;

/* Both ends of `path`. They pass for real ones, and their groups have buffers. */
void rig_open(const char *path, struct lh_port **client, struct lh_port **server);

/* A session on the plain simulator. */
struct lh_session *simulated_session(const char *path);

/* A new reference, from JSON that is written with single quotes. */
json_t *message_of(const char *text);

/* 64 KiB WRITEs, 128 deep, on one QP. */
struct lh_run_settings usual_settings(void);
