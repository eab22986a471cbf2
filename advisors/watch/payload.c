#include "advisors/watch/payload.h"

/* Packets whose mean is this near to an MTU are all full, or nearly all. No mixture of sizes is likely to be. */
#define NEARLY_FULL 0.97

/* Up to this part of a netdev's packets, other traffic is a program's chatter rather than a transfer. */
#define FEW_OTHERS 0.05

/* The widest range for which a figure is still given. */
#define SETTLED 1.25

static enum lh_port_direction opposite(enum lh_port_direction direction)
{
    return direction == LH_SENT ? LH_RECEIVED : LH_SENT;
}

/* The way that the half's requests go, and with them the payload of WRITEs and SENDs. */
static enum lh_port_direction requests_of(enum lh_qp_half half)
{
    return half == LH_REQUESTER ? LH_SENT : LH_RECEIVED;
}

static enum lh_qp_half other_half(enum lh_qp_half half)
{
    return half == LH_REQUESTER ? LH_RESPONDER : LH_REQUESTER;
}

double lh_payload_bytes(const struct lh_traffic *rise, const struct lh_port_framing *framing,
                        enum lh_port_direction direction)
{
    return fmax(rise->bytes[direction] - rise->packets[direction] * framing->header_bytes, 0);
}

/* More comes back than went, and the other half's requests cannot have carried most of it. */
static bool reads(const struct lh_port_totals *rise, const struct lh_port_framing *framing, enum lh_qp_half half)
{
    double back_bytes = lh_payload_bytes(&rise->traffic, framing, opposite(requests_of(half)));
    return back_bytes > lh_payload_bytes(&rise->traffic, framing, requests_of(half)) &&
           back_bytes > 2 * rise->psns[other_half(half)] * framing->mtu;
}

static uint32_t mtu_that_is_full(double payload_bytes, const struct lh_port_framing *framing)
{
    for (uint32_t mtu = LH_MTU_MIN; mtu <= framing->mtu; mtu *= 2)
        if (payload_bytes >= NEARLY_FULL * mtu && payload_bytes <= mtu + LH_MORE_HEADER_BYTES)
            return mtu;
    return 0;
}

/* The payload of a packet, over all of the port's requesters or responders. */
struct mean {
    double bytes;
    struct lh_range range_bytes;
    struct lh_range likely_bytes; /* the same, unless a few packets that are not RDMA could widen it */
    bool is_read;
};

static struct mean mean_payload(const struct lh_port_totals *rise, const struct lh_port_framing *framing,
                                enum lh_qp_half half)
{
    const struct lh_traffic *traffic = &rise->traffic;
    struct mean mean = {LH_UNKNOWN, {0, framing->mtu}, {0, framing->mtu}, reads(rise, framing, half)};
    enum lh_port_direction direction = mean.is_read ? opposite(requests_of(half)) : requests_of(half);
    double bytes = lh_payload_bytes(traffic, framing, direction);
    double others = fmax(traffic->other_packets[direction], 0), packets = traffic->packets[direction] - others;
    bool asks_for_reads = !mean.is_read && reads(rise, framing, other_half(half)); /* as NVMe's commands do */
    if (!(packets > 0 && bytes > 0) || asks_for_reads)
        return mean;

    /* The other packets that go this way are resends, and ACKs: at most one for each PSN of the other half. */
    mean.bytes = bytes / fmax(fmin(rise->psns[half], packets), packets - rise->psns[other_half(half)]);
    mean.range_bytes =
        (struct lh_range){fmax((bytes - others * framing->netdev_mtu) / packets - LH_MORE_HEADER_BYTES, 0),
                          fmin(mean.bytes, framing->mtu)};
    mean.likely_bytes = mean.range_bytes;
    if (others <= FEW_OTHERS * packets)
        mean.likely_bytes.low = fmax(bytes / packets - LH_MORE_HEADER_BYTES, 0);
    return mean;
}

/* What QPs with that share of the packets can have had, if the others' packets were anything from empty to `mtu`. */
static struct lh_range range_of_share(struct lh_range mean_bytes, double share, uint32_t mtu)
{
    return (struct lh_range){fmax(mean_bytes.low - (1 - share) * mtu, 0) / share, fmin(mean_bytes.high / share, mtu)};
}

static bool is_settled(struct lh_range bytes)
{
    return bytes.low + LH_MORE_HEADER_BYTES >= bytes.high / SETTLED;
}

struct lh_payload lh_payload_of(const struct lh_port_totals *rise, const struct lh_port_framing *framing,
                                enum lh_qp_half half, double share)
{
    struct mean mean = mean_payload(rise, framing, half);
    struct lh_payload payload = {.bytes = mean.bytes, .is_read = mean.is_read};
    struct lh_range likely_bytes = mean.likely_bytes;
    payload.mtu = is_settled(likely_bytes) ? mtu_that_is_full(mean.bytes, framing) : 0;
    if (payload.mtu) {
        payload.bytes = fmin(mean.bytes, payload.mtu);
        likely_bytes = range_of_share((struct lh_range){payload.bytes, payload.mtu}, share, payload.mtu);
        payload.range_bytes =
            range_of_share((struct lh_range){NEARLY_FULL * payload.mtu, payload.mtu}, share, payload.mtu);
    } else {
        likely_bytes = range_of_share(likely_bytes, share, framing->mtu);
        payload.range_bytes = range_of_share(mean.range_bytes, share, framing->mtu);
        payload.mtu = 2 * likely_bytes.low > framing->mtu ? framing->mtu : 0;
    }
    if (!is_settled(likely_bytes) || !lh_known(mean.bytes))
        return (struct lh_payload){LH_UNKNOWN, payload.range_bytes};
    if (!payload.mtu && payload.bytes < LH_MTU_MIN) { /* then each is a whole message, and most programs WRITE */
        payload.bytes = fmax(payload.bytes - (payload.is_read ? 0 : LH_RETH_BYTES), 1);
        payload.size_bytes = lh_to_u32(round(payload.bytes));
    }
    return payload;
}
