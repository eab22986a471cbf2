#include "core/transport/verbs/partition.h"

#include <endian.h>

/* A P_Key's top bit is full membership. Two limited members of a partition cannot talk to each other. */
enum { FULL_MEMBER = 0x8000, PARTITION_MASK = 0x7fff };

/* 0 for an entry that is empty. */
static uint32_t pkey_at(const struct lh_verbs_port *port, uint32_t index)
{
    __be16 pkey;
    if (index >= port->pkey_count ||
        ibv_query_pkey(port->context, (uint8_t)port->base.facts.port, (int)index, &pkey) != 0)
        return 0;
    return be16toh(pkey) & PARTITION_MASK ? be16toh(pkey) : 0;
}

/* The first full membership of `partition`, or failing that the first limited one. A partition of 0 is any. */
static uint32_t find_index(const struct lh_verbs_port *port, uint32_t partition)
{
    uint32_t limited = port->pkey_count;
    for (uint32_t index = 0; index < port->pkey_count; index++) {
        uint32_t pkey = pkey_at(port, index);
        if (pkey == 0 || (partition != 0 && (pkey & PARTITION_MASK) != partition))
            continue;
        if (pkey & FULL_MEMBER)
            return index;
        limited = index < limited ? index : limited;
    }
    return limited;
}

bool lh_verbs_choose_partition(struct lh_verbs_port *port, const struct lh_partition_wish *wish, struct lh_error *err)
{
    struct lh_port_facts *facts = &port->base.facts;
    if (facts->framing != LH_FRAMING_INFINIBAND)
        return wish->index == 0 ||
               lh_fail(err, "drop --pkey-index", "%s is no InfiniBand port, and has no partitions", facts->device);

    facts->pkey_index = wish->has_index ? wish->index : find_index(port, wish->pkey & PARTITION_MASK);
    facts->address.pkey = pkey_at(port, facts->pkey_index);
    if (facts->address.pkey != 0)
        return true;
    if (wish->pkey != 0 && !wish->has_index)
        lh_error_set(err, NULL, "%s port %u is no member of the partition 0x%04x", facts->device, facts->port,
                     wish->pkey);
    else
        lh_error_set(err, NULL, "%s port %u has no P_Key at index %u", facts->device, facts->port, wish->index);
    lh_error_advise(
        err, "give the --pkey-index of a partition that both ends are in; see /sys/class/infiniband/%s/ports/%u/pkeys",
        facts->device, facts->port);
    return false;
}
