/* Threads that work in the background. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(), but the thread takes no signals: those are for the caller's thread. */
static inline int lh_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}
