#include "preload/boost/real.h"

#include <pthread.h>

#include "preload/intercept/lookup.h"
#include "preload/intercept/objects.h"

char lh_ours;

static struct lh_real_verbs real;

static void look_up(void)
{
#define LOOK_UP(name) real.name = LH_LOOKUP(ibv_##name);
    LH_REAL_VERBS(LOOK_UP)
}

const struct lh_real_verbs *lh_real(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_up);
    return &real;
}

const struct ibv_context_ops *lh_provider(const struct ibv_context *context)
{
    return &lh_hooked_context(context)->provider;
}
