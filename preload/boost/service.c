#include "preload/boost/service.h"

#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "preload/boost/answer.h"
#include "preload/boost/sender.h"

/* Further callers wait in the listener's backlog. Of the senders, few may be there only to measure. */
enum { ANSWERS_MAX = 4 * LH_BOOST_QPS_MAX, MEASURING_MAX = 4, SENDERS_MAX = LH_BOOST_QPS_MAX + MEASURING_MAX };
#define ACCEPT_AGAIN_NS (100 * LH_NS_PER_MS)

_Static_assert(2 + ANSWERS_MAX + SENDERS_MAX * LH_SEARCH_PORTS <= LH_WAIT_FDS, "there is room to wait for all");

/* A child of fork() has no thread, and starts afresh. */
static struct service {
    bool started;
    int listener;
    struct lh_boost_qp *waiting; /* for a sender */

    /* The thread's own. */
    size_t sender_count, answer_count;
    struct lh_sender *senders[SENDERS_MAX];
    struct lh_answer *answers[ANSWERS_MAX];
    bool has_caller;
    int64_t accept_ns;
    struct lh_wait wait;
} service;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int wake_fd = -1;

void lh_wait_for(struct lh_wait *wait, int fd, short events, bool *ready)
{
    wait->fds[wait->count] = (struct pollfd){.fd = fd, .events = events};
    wait->ready[wait->count++] = ready;
}

void lh_wait_until(struct lh_wait *wait, int64_t time_ns)
{
    wait->until_ns = LH_MIN(wait->until_ns, time_ns);
}

void lh_service_wake(void)
{
    if (wake_fd >= 0)
        eventfd_write(wake_fd, 1);
}

static void add_waiting(struct lh_boost_qp *qp)
{
    pthread_mutex_lock(&mutex);
    qp->next_waiting = service.waiting;
    service.waiting = qp;
    pthread_mutex_unlock(&mutex);
}

void lh_service_seek(struct lh_boost_qp *qp)
{
    qp->measured = true;
    if (qp->stripe.state != LH_STRIPE_EXPECTING || qp->sought_generation == qp->generation)
        return;
    if (!lh_service_start()) {
        lh_stripe_pass_all(&qp->stripe);
        qp->record->outcome = LH_BOOST_NO_RESOURCES;
        return;
    }
    if (!qp->is_waiting)
        add_waiting(qp);
    qp->is_waiting = true;
    lh_service_wake();
}

/* False if it is to wait for a later turn. */
static bool start_sender(struct lh_boost_qp *qp)
{
    if (!qp->tracking || qp->stripe.state != LH_STRIPE_EXPECTING || qp->sought_generation == qp->generation)
        return true;
    size_t measuring = 0;
    for (size_t i = 0; i < service.sender_count; i++)
        measuring += !lh_sender_is_for_lanes(service.senders[i]);
    if (!qp->stripe.wants_lanes && (measuring >= MEASURING_MAX || service.sender_count == SENDERS_MAX))
        return false;
    if (qp->stripe.wants_lanes && service.sender_count - measuring >= LH_BOOST_QPS_MAX) {
        lh_boost_qp_give_up(qp, LH_BOOST_TOO_MANY);
        return true;
    }
    if (service.sender_count == SENDERS_MAX)
        return false;
    struct lh_sender *sender = lh_sender_new(qp);
    if (sender)
        service.senders[service.sender_count++] = sender;
    return true;
}

static void start_senders(void)
{
    pthread_mutex_lock(&mutex);
    struct lh_boost_qp *qp = service.waiting;
    service.waiting = NULL;
    pthread_mutex_unlock(&mutex);
    while (qp) {
        struct lh_boost_qp *next = qp->next_waiting;
        pthread_mutex_lock(&qp->lock);
        qp->is_waiting = !start_sender(qp);
        if (qp->is_waiting)
            add_waiting(qp);
        pthread_mutex_unlock(&qp->lock);
        qp = next;
    }
}

/* With no descriptor to spare, the listener would stay readable, so it rests. */
static void accept_callers(int64_t now_ns)
{
    if (service.has_caller && service.answer_count < ANSWERS_MAX) {
        int fd = accept4(service.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct lh_answer *answer = fd >= 0 ? lh_answer_new(fd, now_ns) : NULL;
        if (answer)
            service.answers[service.answer_count++] = answer;
        else
            service.accept_ns = now_ns + ACCEPT_AGAIN_NS;
    }
    service.has_caller = false;
    if (now_ns < service.accept_ns)
        lh_wait_until(&service.wait, service.accept_ns);
    else if (service.answer_count < ANSWERS_MAX)
        lh_wait_for(&service.wait, service.listener, POLLIN, &service.has_caller);
}

static void sleep_until_needed(struct lh_wait *wait)
{
    bool woken = false;
    lh_wait_for(wait, wake_fd, POLLIN, &woken);
    int64_t left_ns = LH_MAX(wait->until_ns - lh_clock_now_ns(), 0);
    struct timespec left = {left_ns / LH_NS_PER_S, left_ns % LH_NS_PER_S};
    ppoll(wait->fds, wait->count, wait->until_ns == INT64_MAX ? NULL : &left, NULL);
    for (size_t i = 0; i < wait->count; i++)
        if (wait->fds[i].revents && wait->ready[i])
            *wait->ready[i] = true;
    if (woken)
        eventfd_read(wake_fd, &(eventfd_t){0});
}

/* Whatever ends makes room for something that waits, so the thread then goes round again at once. */
static void *serve(void *unused)
{
    prctl(PR_SET_NAME, "longhaul-boost");
    prctl(PR_SET_TIMERSLACK, 1000);
    for (struct lh_wait *wait = &service.wait;; sleep_until_needed(wait)) {
        wait->count = 0;
        wait->until_ns = INT64_MAX;
        start_senders();
        accept_callers(lh_clock_now_ns());
        for (size_t i = service.sender_count; i-- > 0;) {
            if (!lh_sender_run(service.senders[i], wait)) {
                service.senders[i] = service.senders[--service.sender_count];
                lh_wait_until(wait, 0);
            }
        }
        for (size_t i = service.answer_count; i-- > 0;) {
            if (!lh_answer_run(service.answers[i], wait)) {
                service.answers[i] = service.answers[--service.answer_count];
                lh_wait_until(wait, 0);
            }
        }
    }
    return unused;
}

/* Gives -1 if no port is free. Two sockets may bind one port, and then it is listen() that fails. */
static int listen_on_free_port(uint16_t first_port)
{
    for (uint32_t port = first_port; port < first_port + (uint32_t)LH_BOOST_PORTS && port <= UINT16_MAX; port++) {
        struct sockaddr_storage address;
        int fd = lh_search_socket(&in6addr_any, (uint16_t)port, &address);
        if (fd < 0)
            fd = lh_search_socket(&(struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}}, (uint16_t)port, &address);
        if (fd < 0)
            return -1;
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void close_descriptors(void)
{
    if (service.listener >= 0)
        close(service.listener);
    if (wake_fd >= 0)
        close(wake_fd);
    wake_fd = -1;
}

static void forget_parents_thread(void)
{
    if (service.started) {
        close_descriptors();
        service = (struct service){0};
    }
    unlock();
}

static void watch_for_forks(void)
{
    pthread_atfork(lock, unlock, forget_parents_thread);
}

static bool start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

bool lh_service_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    lock();
    if (!service.started) {
        wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        service.listener = listen_on_free_port(lh_boost_settings()->port);
        service.started = wake_fd >= 0 && sodium_init() >= 0 && start_thread();
        if (!service.started)
            close_descriptors();
    }
    bool started = service.started;
    unlock();
    return started;
}
