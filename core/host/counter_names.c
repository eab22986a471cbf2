/* The names are those of the Linux drivers. No two drivers use one name for different things. */
#include <string.h>

#include "core/base/numbers.h"
#include "core/host/counters.h"

static const char ack_timeout[] = "no ACK came in time, so this end resent";
static const char sequence_nak[] = "the peer missed a packet from here";
static const char read_gap[] = "a READ response lacked a packet";
static const char rnr_nak[] = "the peer had no receive posted";
static const char gave_up[] = "a QP failed: the peer never answered";
static const char gave_up_rnr[] = "a QP failed: the peer had no receive";
static const char psn_gap[] = "a packet to here was lost or came late";
static const char duplicate[] = "a packet that had come was sent again";
static const char no_receive[] = "a message came and no receive was posted";
static const char ecn_mark[] = "a packet came marked as congested";
static const char cnp_sent[] = "this end told the peer to slow down";
static const char cnp_handled[] = "the peer told this end to slow down";
static const char cnp_ignored[] = "a request to slow down was ignored";
static const char sent[] = "packets sent";
static const char received[] = "packets received";
static const char sent_bytes[] = "bytes sent";
static const char received_bytes[] = "bytes received";

static const struct lh_counter_meaning meanings[] = {
    /* mlx5 */
    {"local_ack_timeout_err", LH_COUNTED_ACK_TIMEOUT, ack_timeout},
    {"roce_adp_retrans", LH_COUNTED_ADAPTIVE_RESEND, "the NIC's own short timer resent"},
    {"roce_adp_retrans_to", LH_COUNTED_OTHER, "that short timer ran out of tries"},
    {"packet_seq_err", LH_COUNTED_SEQUENCE_NAK, sequence_nak},
    {"implied_nak_seq_err", LH_COUNTED_READ_GAP, read_gap},
    {"rnr_nak_retry_err", LH_COUNTED_RNR_NAK, rnr_nak},
    {"req_transport_retries_exceeded", LH_COUNTED_GAVE_UP, gave_up},
    {"req_rnr_retries_exceeded", LH_COUNTED_GAVE_UP, gave_up_rnr},
    {"out_of_sequence", LH_COUNTED_PSN_GAP, psn_gap},
    {"duplicate_request", LH_COUNTED_DUPLICATE, duplicate}, /* rxe too */
    {"out_of_buffer", LH_COUNTED_NO_RECEIVE, no_receive},
    {"np_ecn_marked_roce_packets", LH_COUNTED_ECN_MARK, ecn_mark},
    {"np_cnp_sent", LH_COUNTED_CNP_SENT, cnp_sent},
    {"rp_cnp_handled", LH_COUNTED_CNP_RECEIVED, cnp_handled},
    {"rp_cnp_ignored", LH_COUNTED_OTHER, cnp_ignored},
    {"roce_slow_restart", LH_COUNTED_OTHER, "a QP restarted slowly"},
    {"req_cqe_error", LH_COUNTED_OTHER, "a request completed with an error"},
    {"resp_cqe_error", LH_COUNTED_OTHER, "a receive completed with an error"},
    {"rx_icrc_encapsulated", LH_COUNTED_LINK_ERROR, "a packet came damaged or rewritten"},
    {"rx_write_requests", LH_COUNTED_TRAFFIC, "WRITEs received"},
    {"rx_read_requests", LH_COUNTED_TRAFFIC, "READs received"},
    /* rxe */
    {"completer_retry_err", LH_COUNTED_GO_BACK, "this end resent, after a NAK or a timeout"},
    {"rcvd_seq_err", LH_COUNTED_SEQUENCE_NAK, sequence_nak},
    {"rcvd_rnr_err", LH_COUNTED_RNR_NAK, rnr_nak},
    {"retry_exceeded_err", LH_COUNTED_GAVE_UP, gave_up},
    {"retry_rnr_exceeded_err", LH_COUNTED_GAVE_UP, gave_up_rnr},
    {"out_of_seq_request", LH_COUNTED_PSN_GAP, psn_gap},
    {"send_rnr_err", LH_COUNTED_NO_RECEIVE, no_receive},
    {"send_err", LH_COUNTED_DISCARD, "the IP stack refused a packet"},
    {"ack_deferred", LH_COUNTED_TRAFFIC, "ACKs handled a moment later; no fault"},
    {"sent_pkts", LH_COUNTED_TRAFFIC, sent},
    {"rcvd_pkts", LH_COUNTED_TRAFFIC, received},
    {"rdma_sends", LH_COUNTED_TRAFFIC, "SENDs completed"},
    {"rdma_recvs", LH_COUNTED_TRAFFIC, "receives completed"},
    /* bnxt_re, whose meanings are read from the names */
    {"to_retransmits", LH_COUNTED_ACK_TIMEOUT, ack_timeout},
    {"seq_err_naks_rcvd", LH_COUNTED_SEQUENCE_NAK, sequence_nak},
    {"missing_resp", LH_COUNTED_READ_GAP, read_gap},
    {"rnr_naks_rcvd", LH_COUNTED_RNR_NAK, rnr_nak},
    {"max_retry_exceeded", LH_COUNTED_GAVE_UP, gave_up},
    {"oos_drop_count", LH_COUNTED_PSN_GAP, psn_gap},
    {"dup_req", LH_COUNTED_DUPLICATE, duplicate},
    {"rx_out_of_buffer", LH_COUNTED_NO_RECEIVE, no_receive},
    {"rx_ecn_marked_pkts", LH_COUNTED_ECN_MARK, ecn_mark},
    {"tx_cnp_pkts", LH_COUNTED_CNP_SENT, cnp_sent},
    {"np_cnp_pkts", LH_COUNTED_CNP_SENT, cnp_sent}, /* newer kernels, which give the others mlx5's names */
    {"rx_cnp_pkts", LH_COUNTED_CNP_RECEIVED, cnp_handled},
    {"tx_roce_discards", LH_COUNTED_DISCARD, "the NIC dropped an outgoing packet"},
    {"rx_roce_discards", LH_COUNTED_DISCARD, "the NIC dropped an incoming packet"},
    {"tx_roce_only_pkts", LH_COUNTED_TRAFFIC, sent},
    {"rx_roce_only_pkts", LH_COUNTED_TRAFFIC, received},
    {"rx_roce_good_pkts", LH_COUNTED_TRAFFIC, received},
    {"tx_roce_only_bytes", LH_COUNTED_TRAFFIC, sent_bytes},
    {"rx_roce_only_bytes", LH_COUNTED_TRAFFIC, received_bytes},
    {"rx_roce_good_bytes", LH_COUNTED_TRAFFIC, received_bytes},
    {"tx_pkts", LH_COUNTED_TRAFFIC, sent},
    {"rx_pkts", LH_COUNTED_TRAFFIC, received},
    {"tx_bytes", LH_COUNTED_TRAFFIC, sent_bytes},
    {"rx_bytes", LH_COUNTED_TRAFFIC, received_bytes},
    /* irdma */
    {"cnpSent", LH_COUNTED_CNP_SENT, cnp_sent},
    {"cnpHandled", LH_COUNTED_CNP_RECEIVED, cnp_handled},
    {"cnpIgnored", LH_COUNTED_OTHER, cnp_ignored},
    {"RxECNMrkd", LH_COUNTED_ECN_MARK, ecn_mark},
    {"ip4InDiscards", LH_COUNTED_DISCARD, "the NIC dropped an incoming packet"},
    {"ip6InDiscards", LH_COUNTED_DISCARD, "the NIC dropped an incoming packet"},
    {"tcpRetransSegs", LH_COUNTED_TCP_RESEND, "TCP resent a segment"},
    /* InfiniBand's standard set, which most RoCE drivers fill too */
    {"port_xmit_data", LH_COUNTED_TRAFFIC, "data sent, in units of 4 bytes"},
    {"port_rcv_data", LH_COUNTED_TRAFFIC, "data received, in units of 4 bytes"},
    {"port_xmit_packets", LH_COUNTED_TRAFFIC, sent},
    {"port_rcv_packets", LH_COUNTED_TRAFFIC, received},
    {"unicast_xmit_packets", LH_COUNTED_TRAFFIC, sent},
    {"unicast_rcv_packets", LH_COUNTED_TRAFFIC, received},
    {"port_xmit_wait", LH_COUNTED_CREDIT_WAIT, "ticks spent waiting for link credits"},
    {"port_xmit_discards", LH_COUNTED_DISCARD, "the port dropped an outgoing packet"},
    {"excessive_buffer_overrun_errors", LH_COUNTED_DISCARD, "the receive buffer overflowed"},
    {"port_rcv_errors", LH_COUNTED_LINK_ERROR, "a damaged packet came"},
    {"symbol_error", LH_COUNTED_LINK_ERROR, "bit errors on the cable"},
    {"local_link_integrity_errors", LH_COUNTED_LINK_ERROR, "bit errors passed the port's threshold"},
    {"link_error_recovery", LH_COUNTED_LINK_ERROR, "the link had to train again"},
    {"link_downed", LH_COUNTED_LINK_ERROR, "the link went down"},
    /* The netdev's */
    {"rx_pause", LH_COUNTED_PAUSE, "the next hop paused this port"},
    {"tx_pause", LH_COUNTED_OTHER, "this port paused the next hop"},
};

const struct lh_counter_meaning *lh_counter_meaning(const char *name)
{
    static const struct lh_counter_meaning unknown = {0};
    for (size_t i = 0; i < LH_COUNT_OF(meanings); i++)
        if (strcmp(meanings[i].name, name) == 0)
            return &meanings[i];
    return &unknown;
}
