#include "core/transport/transport.h"

void lh_port_close(struct lh_port *port)
{
    if (port)
        port->transport->close(port);
}

void lh_group_close(struct lh_group *group)
{
    if (group)
        group->port->transport->close_group(group);
}

static const struct {
    const char *what, *remedy;
} failures[] = {
    [LH_STATUS_FLUSHED] = {"its work was flushed (status 5): the far end closed the connection, or the device was "
                           "reset or removed",
                           "look at the server's log, and at dmesg on both hosts"},
    [LH_STATUS_RETRIES_EXCEEDED] = {"no ACK came after seven resends (status 12): the far end is gone, the path drops "
                                    "UDP port 4791 or large packets, or the ACK timeout is far below the round trip",
                                    "check the link and the firewalls; leave --ack-timeout and --mtu to be chosen"},
    [LH_STATUS_RNR_RETRIES_EXCEEDED] = {"the far end posted no receives (status 13): it is stopped or overloaded",
                                        "look at the load on the receiving host"},
    [LH_STATUS_LOCAL_LENGTH] = {"a message was longer than its buffer or than the device allows (status 1)",
                                "lower --size"},
    [LH_STATUS_LOCAL_FAULT] = {"the device refused a request or its buffer (status 2, 4 or 8): a fault in the driver, "
                               "the firmware or the IOMMU's mapping",
                               "look at dmesg on this host"},
    [LH_STATUS_BAD_RESPONSE] = {"a response did not fit its request (status 7): the MTUs differ, or something on the "
                                "path rewrites packets",
                                "capture the run with --capture"},
    [LH_STATUS_REMOTE_INVALID] = {"the far end called a request invalid (status 9): too many READs at once, a "
                                  "different MTU, or a message above its limit",
                                  "lower --read-depth or --size"},
    [LH_STATUS_REMOTE_ACCESS] = {"the far end refused access to its buffer (status 10): it has ended the run",
                                 "look at the server's log"},
    [LH_STATUS_REMOTE_FAULT] = {"the far end could not carry out a request (status 11 or 16)",
                                "look at dmesg on the far host"},
    [LH_STATUS_OTHER] = {"the device reported a fatal or general error", "look at dmesg on this host"},
};

bool lh_fail_completion(struct lh_error *err, const struct lh_completion *completion)
{
    return lh_fail(err, failures[completion->status].remedy, "QP %u failed: %s", completion->qp,
                   failures[completion->status].what);
}
