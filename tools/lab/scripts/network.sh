# shellcheck shell=bash
# The guest's network:
#
#   near: rxa on ea --- wa [namespace "wan": router, netem] wb --- rxb on eb: far
#   192.0.2.1, 2001:db8:a::1                                       198.51.100.1, 2001:db8:b::1
#
# Soft-RoCE in Linux 6.1 works only in the first network namespace, so both ends live there. The routing rules send
# their traffic through the router; without them rdma_cm and TCP take the loopback shortcut.

declare -A net4=([a]=192.0.2 [b]=198.51.100) net6=([a]=2001:db8:a: [b]=2001:db8:b:)

# Neighbours are permanent, because the router's answers would cross the emulated link, and be late or lost. One
# segment to a buffer makes netem delay and drop TCP as a wire does.
make_side() {
    local side=$1 v4=${net4[$1]} v6=${net6[$1]} end=02:00:00:00:0$1:01 router=02:00:00:00:0$1:fe
    ip -batch - <<END
link add name e$side address $end mtu 9000 gso_max_segs 1 type veth peer name w$side address $router mtu 9000 netns wan
addr add $v4.1/24 dev e$side
addr add $v6:1/64 dev e$side nodad
link set dev e$side up
END
    ip -n wan -batch - <<END
addr add $v4.254/24 dev w$side
addr add $v6:fe/64 dev w$side nodad
link set dev w$side up
neigh replace $v4.1 lladdr $end dev w$side
neigh replace $v6:1 lladdr $end dev w$side
END
    ip -batch - <<END
neigh replace $v4.254 lladdr $router dev e$side
neigh replace $v6:fe lladdr $router dev e$side
END
    echo 1 >"/proc/sys/net/ipv4/conf/e$side/accept_local"
}

# add_rules FAMILY NEAR FAR. Rule 12 is for rdma_cm, which rejects a request unless the way back leaves where it came in.
add_rules() {
    ip "$1" -batch - <<END
rule add pref 100 lookup local
rule del pref 0
rule add pref 9 iif lo from $3 to $3 lookup local
rule add pref 10 iif lo to $3 lookup 10
rule add pref 11 iif lo from $3 to $2 lookup 10
rule add pref 12 oif eb from $3 to $2 lookup 10
END
}

# set_path_mtu MTU: the router drops what is larger. TCP is told so, as if its MSS were clamped; RDMA has to find out.
# A smaller MTU on the router's veth would not do: the sender would see its own transmit fail, and try for ever.
set_path_mtu() {
    ip -n wan -batch - <<END
route replace ${net4[a]}.1 dev wa mtu lock $1
route replace ${net4[b]}.1 dev wb mtu lock $1
route replace ${net6[a]}:1 dev wa mtu lock $1
route replace ${net6[b]}:1 dev wb mtu lock $1
END
    ip -batch - <<END
route replace table 10 ${net4[b]}.1 via ${net4[a]}.254 dev ea src ${net4[a]}.1 advmss $(($1 - 40))
route replace table 10 ${net4[a]}.1 via ${net4[b]}.254 dev eb src ${net4[b]}.1 advmss $(($1 - 40))
route replace table 10 ${net6[b]}:1 via ${net6[a]}:fe dev ea src ${net6[a]}:1 advmss $(($1 - 60))
route replace table 10 ${net6[a]}:1 via ${net6[b]}:fe dev eb src ${net6[b]}:1 advmss $(($1 - 60))
END
}

make_network() {
    ip link set dev lo up
    ip netns add wan
    ip netns exec wan sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding'
    echo 50000 >/proc/sys/net/core/netdev_max_backlog
    echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
    make_side a
    make_side b
    # The router sends no ICMP, which Soft-RoCE would learn from and hardware does not.
    ip -n wan -4 rule add pref 2 iif lo blackhole
    ip -n wan -6 rule add pref 2 iif lo blackhole
    add_rules -4 "${net4[a]}.1" "${net4[b]}.1"
    add_rules -6 "${net6[a]}:1" "${net6[b]}:1"
    echo lab >/proc/sys/kernel/hostname
    printf '%s\n' '127.0.0.1 localhost lab' '::1 localhost' "${net4[a]}.1 near" "${net4[b]}.1 far" \
        "${net6[a]}:1 near6" "${net6[b]}:1 far6" >/run/lab/hosts
    mount --bind /run/lab/hosts /etc/hosts
}
