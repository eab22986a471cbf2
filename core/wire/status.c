#include "core/wire/status.h"

#include "core/base/numbers.h"

static const char ask_the_kernel[] = "look for the driver's message in dmesg, on both hosts";
static const char not_for_rc[] = "a fault in the driver or the firmware, since a connected QP cannot cause it";

static const struct lh_status statuses[] = {
    [0] = {"IBV_WC_SUCCESS", "the request succeeded", "the fault lies elsewhere", ask_the_kernel},
    [1] = {"IBV_WC_LOC_LEN_ERR", "a message did not fit",
           "the receive buffer is smaller than the message, or the message is above the port's max_msg_sz",
           "give both ends the same message size, within max_msg_sz of ibv_devinfo -v"},
    [2] = {"IBV_WC_LOC_QP_OP_ERR", "the device refused a request",
           "the request asks for an operation, a length of inline data or a count of SGEs that the QP lacks",
           "run again with no inline data and a plain operation"},
    [3] = {"IBV_WC_LOC_EEC_OP_ERR", "the device refused a reliable datagram request", not_for_rc, ask_the_kernel},
    [4] = {"IBV_WC_LOC_PROT_ERR", "the device could not use a local buffer",
           "the buffer lies outside its region or has the wrong lkey; with GPU memory, ACS or the IOMMU is in the way",
           "run again with host memory, and look for IOMMU faults in dmesg"},
    [5] = {"IBV_WC_WR_FLUSH_ERR", "the QP had already failed, and the request was dropped",
           "an earlier request failed, or the peer disconnected",
           "look for the first other error, on this end and on the other"},
    [6] = {"IBV_WC_MW_BIND_ERR", "a memory window could not be bound",
           "the region lacks the right to bind, or the window lies outside it",
           "check the region's access flags and range"},
    [7] = {"IBV_WC_BAD_RESP_ERR", "the peer answered with an unexpected opcode",
           "packets of an earlier connection reached a QP number that was used again, or the devices disagree",
           "restart both ends, and capture the exchange if it recurs"},
    [8] = {"IBV_WC_LOC_ACCESS_ERR", "an incoming WRITE with immediate data could not use its buffer",
           "the peer used a wrong rkey or range, or the region lacks remote write access",
           "give both ends the same options"},
    [9] = {"IBV_WC_REM_INV_REQ_ERR", "the peer refused a request as invalid",
           "the ends differ in path MTU, message size or operation, or there are more READs than the peer allows",
           "give both ends the same MTU, size, operation and read depth"},
    [10] = {"IBV_WC_REM_ACCESS_ERR", "the peer refused access to its memory",
            "the peer's buffer is smaller than the message or already freed, or the rkey or the rights are wrong",
            "give both ends the same size, QP count and operation"},
    [11] = {"IBV_WC_REM_OP_ERR", "the peer could not carry out a request",
            "its receive request is faulty, or its device cannot reach the buffer, as with GPU memory behind ACS",
            "read the other end's error and its dmesg"},
    [12] = {"IBV_WC_RETRY_EXC_ERR", "the peer did not acknowledge a request, however often it was resent",
            "the peer is gone, the GID is wrong, UDP port 4791 is filtered, a hop drops packets of the full MTU, or "
            "the ACK timeout is far below the round trip",
            "check that the peer still runs, then try a small message, an MTU of 1024 and a longer ACK timeout"},
    [13] = {"IBV_WC_RNR_RETRY_EXC_ERR", "the peer had no receive buffer, however often it was asked",
            "the peer posts receives too slowly or too few, or has stopped",
            "post a receive for every message in flight, and set rnr_retry to 7"},
    [14] = {"IBV_WC_LOC_RDD_VIOL_ERR", "a reliable datagram domain did not match", not_for_rc, ask_the_kernel},
    [15] = {"IBV_WC_REM_INV_RD_REQ_ERR", "the peer refused a reliable datagram request", not_for_rc, ask_the_kernel},
    [16] = {"IBV_WC_REM_ABORT_ERR", "the peer aborted the operation", "its QP failed or was destroyed in mid-message",
            "read the other end's error"},
    [17] = {"IBV_WC_INV_EECN_ERR", "a reliable datagram context was invalid", not_for_rc, ask_the_kernel},
    [18] = {"IBV_WC_INV_EEC_STATE_ERR", "a reliable datagram context was in the wrong state", not_for_rc,
            ask_the_kernel},
    [19] = {"IBV_WC_FATAL_ERR", "the device failed", "its firmware was reset or crashed, or it fell off the PCIe bus",
            ask_the_kernel},
    [20] = {"IBV_WC_RESP_TIMEOUT_ERR", "a response did not come in time", "the peer is gone or cannot be reached",
            "check that the peer still runs and answers ping"},
    [21] = {"IBV_WC_GENERAL_ERR", "the device reported an error that has no status of its own",
            "the cause is in the vendor's error code", ask_the_kernel},
};

const struct lh_status *lh_status_of(uint32_t status)
{
    static const struct lh_status other = {"an unknown status", "a request failed",
                                           "the cause is in the vendor's error code", ask_the_kernel};
    return status < LH_COUNT_OF(statuses) ? &statuses[status] : &other;
}
