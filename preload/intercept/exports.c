/* All that the library exports. Each function here is also in exports.map, and in `stand_ins` below. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>

#include "core/base/numbers.h"
#include "preload/boost/boost.h"
#include "preload/intercept/lookup.h"
#include "preload/intercept/objects.h"

#define EXPORT __attribute__((visibility("default")))

/* For a program that found one of our functions although it has not loaded the real one. */
static void *unsupported(void)
{
    errno = EOPNOTSUPP;
    return NULL;
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    __typeof__(ibv_open_device) *real = LH_LOOKUP(ibv_open_device);
    return real ? lh_hook_context(real(device)) : unsupported();
}

EXPORT struct ibv_context *ibv_import_device(int cmd_fd)
{
    __typeof__(ibv_import_device) *real = LH_LOOKUP(ibv_import_device);
    return real ? lh_hook_context(real(cmd_fd)) : unsupported();
}

EXPORT struct ibv_context *mlx5dv_open_device(struct ibv_device *device, struct mlx5dv_context_attr *attr)
{
    __typeof__(mlx5dv_open_device) *real = LH_LOOKUP(mlx5dv_open_device);
    return real ? lh_hook_context(real(device, attr)) : unsupported();
}

EXPORT struct ibv_cq_ex *mlx5dv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *cq_attr,
                                          struct mlx5dv_cq_init_attr *mlx5_cq_attr)
{
    __typeof__(mlx5dv_create_cq) *real = LH_LOOKUP(mlx5dv_create_cq);
    if (!real)
        return unsupported();
    struct ibv_cq_init_attr_ex widened = lh_hook_cq_attributes(context, cq_attr);
    struct ibv_cq_ex *cq = lh_hook_cq(real(context, &widened, mlx5_cq_attr));
    return cq ? cq : lh_boost_unseen_cq(real(context, cq_attr, mlx5_cq_attr));
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    __typeof__(ibv_create_srq) *real = LH_LOOKUP(ibv_create_srq);
    return real ? lh_hook_srq(real(pd, srq_init_attr)) : unsupported();
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    __typeof__(ibv_create_qp) *real = LH_LOOKUP(ibv_create_qp);
    return real ? lh_hook_qp(real(pd, qp_init_attr), &qp_init_attr->cap, qp_init_attr->sq_sig_all) : unsupported();
}

EXPORT struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *qp_attr,
                                       struct mlx5dv_qp_init_attr *mlx5_qp_attr)
{
    __typeof__(mlx5dv_create_qp) *real = LH_LOOKUP(mlx5dv_create_qp);
    bool has_own_verbs =
        mlx5_qp_attr && (mlx5_qp_attr->comp_mask & ~(uint64_t)MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS);
    return real ? lh_hook_qp_ex(real(context, qp_attr, mlx5_qp_attr), qp_attr, has_own_verbs) : unsupported();
}

static bool is_in_librdmacm(const void *address)
{
    Dl_info object;
    return dladdr(address, &object) && object.dli_fname && strstr(object.dli_fname, "librdmacm");
}

EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    __typeof__(ibv_modify_qp) *real = LH_LOOKUP(ibv_modify_qp);
    /* A program that was built with older headers has no member that its mask does not name. */
    struct ibv_qp_attr used = {0};
    memcpy(&used, attr, attr_mask & IBV_QP_RATE_LIMIT ? sizeof used : offsetof(struct ibv_qp_attr, rate_limit));
    int result = real ? lh_boost_modify_qp(qp, &used, attr_mask, real) : EOPNOTSUPP;
    if (result == 0)
        lh_hooked_qp_modified(qp, &used, attr_mask, is_in_librdmacm(__builtin_return_address(0)));
    return result;
}

EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
    __typeof__(ibv_destroy_qp) *real = LH_LOOKUP(ibv_destroy_qp);
    return real ? lh_hooked_qp_destroy(qp, real) : EOPNOTSUPP;
}

/* The rest is for `boost` alone. */

EXPORT int ibv_close_device(struct ibv_context *context)
{
    __typeof__(ibv_close_device) *real = LH_LOOKUP(ibv_close_device);
    lh_boost_context_ends(context);
    return real ? real(context) : -1;
}

EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask, struct ibv_qp_init_attr *init_attr)
{
    __typeof__(ibv_query_qp) *real = LH_LOOKUP(ibv_query_qp);
    int result = real ? real(qp, attr, attr_mask, init_attr) : EOPNOTSUPP;
    if (result == 0 && (attr_mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR)
        lh_boost_qp_failed(qp);
    return result;
}

EXPORT int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    __typeof__(ibv_query_qp_data_in_order) *real = LH_LOOKUP(ibv_query_qp_data_in_order);
    return real && !lh_boost_may_stripe(qp) ? real(qp, op, flags) : 0;
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                                    struct ibv_comp_channel *channel, int comp_vector)
{
    __typeof__(ibv_create_cq) *real = LH_LOOKUP(ibv_create_cq);
    return real ? real(context, lh_boost_cq_entries(context, cqe), cq_context, channel, comp_vector) : unsupported();
}

EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
    __typeof__(ibv_destroy_cq) *real = LH_LOOKUP(ibv_destroy_cq);
    return real ? lh_boost_destroy_cq(cq, real) : EOPNOTSUPP;
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    __typeof__(ibv_get_async_event) *real = LH_LOOKUP(ibv_get_async_event);
    return real ? lh_boost_get_async_event(context, event, real) : -1;
}

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

static bool is_virtual(const void *address, uint64_t iova, unsigned access)
{
    return (uintptr_t)address == iova && !(access & IBV_ACCESS_ZERO_BASED);
}

EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    __typeof__(ibv_reg_mr) *real = LH_LOOKUP(ibv_reg_mr);
    return real ? lh_boost_region(real(pd, addr, length, access), !(access & IBV_ACCESS_ZERO_BASED)) : unsupported();
}

EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
    __typeof__(ibv_reg_mr_iova) *real = LH_LOOKUP(ibv_reg_mr_iova);
    return real ? lh_boost_region(real(pd, addr, length, iova, access), is_virtual(addr, iova, (unsigned)access))
                : unsupported();
}

EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access)
{
    __typeof__(ibv_reg_mr_iova2) *real = LH_LOOKUP(ibv_reg_mr_iova2);
    return real ? lh_boost_region(real(pd, addr, length, iova, access), is_virtual(addr, iova, access)) : unsupported();
}

EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                        int access)
{
    __typeof__(ibv_reg_dmabuf_mr) *real = LH_LOOKUP(ibv_reg_dmabuf_mr);
    return real ? lh_boost_region(real(pd, offset, length, iova, fd, access), false) : unsupported();
}

/* What it has become is hard to say, so we no longer know it. */
EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length, int access)
{
    __typeof__(ibv_rereg_mr) *real = LH_LOOKUP(ibv_rereg_mr);
    lh_boost_region_ends(mr);
    return real ? real(mr, flags, pd, addr, length, access) : IBV_REREG_MR_ERR_INPUT;
}

EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
    __typeof__(ibv_dereg_mr) *real = LH_LOOKUP(ibv_dereg_mr);
    lh_boost_region_ends(mr);
    return real ? real(mr) : EOPNOTSUPP;
}

#define STAND_IN(name)                                                                                                 \
    {                                                                                                                  \
#name, (lh_function *)(name)                                                                                   \
    }

static const struct stand_in {
    const char *name;
    lh_function *function;
} stand_ins[] = {
    STAND_IN(ibv_open_device),  STAND_IN(ibv_import_device),   STAND_IN(mlx5dv_open_device),
    STAND_IN(mlx5dv_create_cq), STAND_IN(ibv_create_srq),      STAND_IN(ibv_create_qp),
    STAND_IN(mlx5dv_create_qp), STAND_IN(ibv_modify_qp),       STAND_IN(ibv_destroy_qp),
    STAND_IN(ibv_close_device), STAND_IN(ibv_query_qp),        STAND_IN(ibv_query_qp_data_in_order),
    STAND_IN(ibv_destroy_cq),   STAND_IN(ibv_get_async_event), STAND_IN(ibv_reg_mr),
    STAND_IN(ibv_reg_mr_iova),  STAND_IN(ibv_reg_mr_iova2),    STAND_IN(ibv_reg_dmabuf_mr),
    STAND_IN(ibv_rereg_mr),     STAND_IN(ibv_dereg_mr),        STAND_IN(ibv_create_cq),
};

/* A search of one library passes a preloaded one by. NCCL finds libibverbs in that way. */
static const struct stand_in *stand_in_for(const void *handle, const char *name)
{
    for (size_t i = 0; handle != RTLD_DEFAULT && handle != RTLD_NEXT && i < LH_COUNT_OF(stand_ins); i++)
        if (strcmp(name, stand_ins[i].name) == 0)
            return &stand_ins[i];
    return NULL;
}

/* Ours replaces only the function that it would call, and so no other version, and no other library's own. */
static void *replace(const struct stand_in *stand_in, void *found)
{
    if (!found || __extension__(lh_function *) found != lh_lookup(stand_in->name))
        return found;
    return __extension__(void *) stand_in->function;
}

/*
 * What RTLD_DEFAULT and RTLD_NEXT find depends on who asks, and the loader takes that from the return address. So the
 * calls that we only pass on are tail calls.
 */
EXPORT void *dlsym(void *restrict handle, const char *restrict name)
{
    __typeof__(dlsym) *real = (__typeof__(dlsym) *)lh_lookup_in_libc("dlsym");
    const struct stand_in *stand_in = stand_in_for(handle, name);
    if (!stand_in)
        return real(handle, name);
    return replace(stand_in, real(handle, name));
}

EXPORT void *dlvsym(void *restrict handle, const char *restrict name, const char *restrict version)
{
    __typeof__(dlvsym) *real = (__typeof__(dlvsym) *)lh_lookup_in_libc("dlvsym");
    const struct stand_in *stand_in = stand_in_for(handle, name);
    if (!stand_in)
        return real(handle, name, version);
    return replace(stand_in, real(handle, name, version));
}
