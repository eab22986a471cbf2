#include "core/wire/path.h"

#include <stddef.h>

const char *const lh_op_names[] = {"write", "read", "send", "atomic", NULL};

const char *const lh_framing_names[] = {"roce2",      "roce2-vlan",     "roce2-ipv6", "roce1",
                                        "infiniband", "infiniband-grh", "iwarp",      NULL};

const char *const lh_recovery_names[] = {"go-back-n", "selective", NULL};
