#include "advisors/apps/apps.h"

#include <stddef.h>

const char *const lh_app_names[] = {"none", "perftest", "verbs", "lustre", "nccl", "ucx", "nvmeof", "nfs", NULL};
