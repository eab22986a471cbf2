/* The verbs transport on a stand-in for libibverbs, which behaves as the hardware providers' sources say. */
#include "check.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/transport/verbs/verbs.h"

#undef ibv_query_port

enum { QPS_MAX = 8, PKEYS = 4 };

static struct provider {
    /* How it behaves. */
    uint32_t advertised_depth, deepest;
    int too_deep_errno;
    bool has_uc;
    int post_status, modify_status;
    uint8_t port_flags;
    uint16_t pkeys[PKEYS];

    /* What it was asked. */
    unsigned access;
    int cq_entries, qps;
    uint16_t pkey_index;
    struct ibv_ah_attr paths[QPS_MAX];
} provider;

static struct ibv_device nic = {.name = "nic0"};

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    (void)qp;
    *bad_wr = wr;
    return provider.post_status;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *list[] = {&nic, NULL};
    if (num_devices)
        *num_devices = 1;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    static struct ibv_context context;
    context =
        (struct ibv_context){.device = device, .ops.post_send = post_send, .async_fd = open("/dev/null", O_CLOEXEC)};
    return &context;
}

int ibv_close_device(struct ibv_context *context)
{
    return close(context->async_fd);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.max_qp_wr = (int)provider.advertised_depth, .max_cqe = 4095};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num;
    struct ibv_port_attr *attr = (void *)port_attr;
    attr->pkey_tbl_len = PKEYS;
    attr->flags = provider.port_flags;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context, (void)port_num;
    *pkey = htobe16(provider.pkeys[index]);
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    static struct ibv_pd pd;
    pd.context = context;
    return &pd;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access)
{
    static struct ibv_mr mr;
    (void)pd, (void)addr, (void)length, (void)iova;
    provider.access = access;
    return &mr;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    static struct ibv_comp_channel channel;
    channel.fd = context->async_fd;
    return &channel;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context, struct ibv_comp_channel *channel,
                             int comp_vector)
{
    static struct ibv_cq cq;
    (void)context, (void)cq_context, (void)channel, (void)comp_vector;
    provider.cq_entries = cqe;
    return &cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    static struct ibv_qp qps[QPS_MAX];
    bool too_deep = qp_init_attr->cap.max_send_wr > provider.deepest;
    if (too_deep || (qp_init_attr->qp_type == IBV_QPT_UC && !provider.has_uc)) {
        errno = too_deep ? provider.too_deep_errno : EOPNOTSUPP;
        return NULL;
    }
    qps[provider.qps] = (struct ibv_qp){.context = pd->context, .qp_num = (uint32_t)provider.qps};
    return &qps[provider.qps++];
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (attr_mask & IBV_QP_PKEY_INDEX)
        provider.pkey_index = attr->pkey_index;
    if (attr_mask & IBV_QP_AV)
        provider.paths[qp->qp_num] = attr->ah_attr;
    return provider.modify_status;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    (void)qp;
    provider.qps--;
    return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define RELEASE(name, type, object)                                                                                    \
    int name(struct type *object)                                                                                      \
    {                                                                                                                  \
        (void)object;                                                                                                  \
        return 0;                                                                                                      \
    }

RELEASE(ibv_dealloc_pd, ibv_pd, pd)
RELEASE(ibv_dereg_mr, ibv_mr, mr)
RELEASE(ibv_destroy_cq, ibv_cq, cq)
RELEASE(ibv_destroy_comp_channel, ibv_comp_channel, channel)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct lh_egress egress;
static struct lh_group_settings settings;
static struct lh_port_address peer;
static struct lh_port *port;
static struct lh_group *group;
static struct lh_error err;

static int close_all(void **state)
{
    (void)state;
    lh_group_close(group);
    lh_port_close(port);
    group = NULL;
    port = NULL;
    return provider.qps;
}

/* As mlx5 on RoCE, with three QPs and a spare one. */
static int reset(void **state)
{
    (void)state;
    provider = (struct provider){.advertised_depth = 32768,
                                 .deepest = 8192,
                                 .too_deep_errno = EINVAL,
                                 .has_uc = true,
                                 .pkeys = {0x7fff, 0x0012, 0x8034, 0x8012}};
    egress = (struct lh_egress){.device = "nic0", .port = 1, .protocol = LH_PROTOCOL_ROCE, .gid.type = LH_GID_ROCE2};
    settings = (struct lh_group_settings){
        .qps = 4, .data_qps = 3, .depth = 128, .completions = 9, .buffer_bytes = 64, .mtu = 1024};
    peer = (struct lh_port_address){.lid = 7};
    return 0;
}

static bool open_port(void)
{
    close_all(NULL);
    port = lh_verbs_open(&egress, &err);
    return port != NULL;
}

static void connect_group(void)
{
    assert_true(open_port());
    group = port->transport->open_group(port, &settings, &err);
    assert_non_null(group);
    assert_true(port->transport->connect(group, &peer, &group->address, &err));
}

TEST(memory_is_registered_with_relaxed_ordering_unless_that_is_turned_off)
{
    connect_group();
    assert_true(provider.access & IBV_ACCESS_RELAXED_ORDERING);
    settings.strict_ordering = true;
    connect_group();
    assert_false(provider.access & IBV_ACCESS_RELAXED_ORDERING);
}

TEST(the_deepest_queue_is_the_one_that_can_be_created)
{
    static const struct {
        uint32_t advertised, deepest;
        int cause;
        uint32_t expected;
    } cases[] = {{32768, 8192, EINVAL, 8192},
                 {8192, 8192, EINVAL, 8192},
                 {32768, 8192, -EINVAL, 8192},
                 {32768, 1024, ENOMEM, 32768},
                 {1 << 20, 1 << 20, EINVAL, 1 << 20}};
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        provider.advertised_depth = cases[i].advertised;
        provider.deepest = cases[i].deepest;
        provider.too_deep_errno = cases[i].cause;
        assert_true(open_port());
        assert_int_equal(port->facts.max_depth, cases[i].expected);
    }
}

TEST(uc_is_offered_only_where_the_device_has_it)
{
    assert_true(open_port() && port->facts.has_uc);
    provider.has_uc = false;
    assert_true(open_port() && !port->facts.has_uc);
}

TEST(the_completion_queue_holds_every_request_that_an_error_flushes)
{
    settings.receive_depth = 16;
    connect_group();
    assert_int_equal(provider.cq_entries, 4 * (128 + 16));
    egress.protocol = LH_PROTOCOL_IWARP; /* with a READ behind each */
    connect_group();
    assert_int_equal(provider.cq_entries, 4 * (257 + 16));
    settings.depth = 2000;
    connect_group();
    assert_int_equal(provider.cq_entries, 4095);
}

TEST(a_negative_errno_is_named)
{
    connect_group();
    provider.post_status = -ENOMEM;
    assert_false(port->transport->post(group, 0, &(struct lh_request){.count = 1, .size_bytes = 1}, 1, &err));
    assert_contains(err.cause, strerror(ENOMEM));
    provider.modify_status = -EBUSY;
    assert_false(port->transport->connect(group, &peer, &group->address, &err));
    assert_contains(err.cause, strerror(EBUSY));
}

TEST(each_qp_has_its_own_flow_label_unless_one_is_given)
{
    static const uint32_t labels[] = {11, 12, 13, 11};
    settings.first_qp = 10;
    connect_group();
    for (size_t qp = 0; qp < LH_COUNT_OF(labels); qp++)
        assert_int_equal(provider.paths[qp].grh.flow_label, labels[qp]);
    settings.flow_label = 99;
    connect_group();
    for (size_t qp = 0; qp < LH_COUNT_OF(labels); qp++)
        assert_int_equal(provider.paths[qp].grh.flow_label, 99);
}

TEST(the_partition_is_the_wished_one_or_the_first_full_membership)
{
    static const struct {
        struct lh_partition_wish wish;
        uint16_t index;
    } cases[] = {{{0}, 2}, {{.pkey = 0x0012}, 3}, {{.pkey = 0xffff}, 0}, {{true, 0, 0x8034}, 0}, {{true, 1}, 1}};
    egress.protocol = LH_PROTOCOL_INFINIBAND;
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        egress.partition = cases[i].wish;
        connect_group();
        assert_int_equal(provider.pkey_index, cases[i].index);
        assert_int_equal(port->facts.address.pkey, provider.pkeys[cases[i].index]);
    }
}

TEST(a_partition_that_the_port_lacks_is_refused)
{
    egress.partition = (struct lh_partition_wish){true, PKEYS};
    assert_false(open_port());
    assert_contains(err.cause, "no InfiniBand port");
    egress.protocol = LH_PROTOCOL_INFINIBAND;
    assert_false(open_port());
    assert_contains(err.cause, "no P_Key at index 4");
    egress.partition = (struct lh_partition_wish){.pkey = 0x8056};
    assert_false(open_port());
    assert_contains(err.cause, "no member of the partition 0x8056");
}

TEST(infiniband_has_a_grh_if_either_port_needs_one)
{
    egress.protocol = LH_PROTOCOL_INFINIBAND;
    for (int needs = 0; needs < 4; needs++) {
        provider.port_flags = needs & 1 ? IBV_QPF_GRH_REQUIRED : 0;
        peer.needs_grh = needs & 2;
        connect_group();
        assert_int_equal(provider.paths[0].is_global, needs != 0);
        assert_int_equal(provider.paths[0].dlid, 7);
    }
}

TEST(a_failure_on_infiniband_says_nothing_of_udp)
{
    struct lh_completion failed = {.status = IBV_WC_RETRY_EXC_ERR};
    assert_true(open_port());
    lh_fail_completion(&err, port, &failed);
    assert_contains(err.remedy, "UDP port 4791");
    egress.protocol = LH_PROTOCOL_INFINIBAND;
    assert_true(open_port());
    lh_fail_completion(&err, port, &failed);
    assert_contains(err.remedy, "--pkey-index");
    assert_true(!strstr(err.cause, "UDP") && !strstr(err.remedy, "UDP"));
}

#define WITH_PROVIDER(test) cmocka_unit_test_setup_teardown(test, reset, close_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PROVIDER(memory_is_registered_with_relaxed_ordering_unless_that_is_turned_off),
        WITH_PROVIDER(the_deepest_queue_is_the_one_that_can_be_created),
        WITH_PROVIDER(uc_is_offered_only_where_the_device_has_it),
        WITH_PROVIDER(the_completion_queue_holds_every_request_that_an_error_flushes),
        WITH_PROVIDER(a_negative_errno_is_named),
        WITH_PROVIDER(each_qp_has_its_own_flow_label_unless_one_is_given),
        WITH_PROVIDER(the_partition_is_the_wished_one_or_the_first_full_membership),
        WITH_PROVIDER(a_partition_that_the_port_lacks_is_refused),
        WITH_PROVIDER(infiniband_has_a_grh_if_either_port_needs_one),
        WITH_PROVIDER(a_failure_on_infiniband_says_nothing_of_udp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
