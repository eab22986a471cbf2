# shellcheck shell=bash
# Makes a site of the lab's guest: hosts a1 to a4 and b1 to b4 on loopback, with Debian's sshd, and Slurm on a1 and a2.
# The servers' packages are only unpacked, in $UNPACKED, and are laid over the guest's /usr.

site=/run/site
export SLURM_CONF=$site/slurm.conf

make_site() {
    mkdir -p $site/{upper,work,.ssh,state} /run/sshd
    mount -t overlay -o "lowerdir=$UNPACKED/usr:/usr,upperdir=$site/upper,workdir=$site/work" usr /usr
    printf '%s\n' "root:*:0:0::$site:/bin/sh" 'sshd:*:999:65534::/run/sshd:/bin/false' >$site/passwd
    mount --bind $site/passwd /etc/passwd
    for number in 1 2 3 4; do
        printf '%s\n' "127.0.1.$number a$number" "127.0.2.$number b$number"
    done >>/run/lab/hosts
    # As --ssh-program, it tells which agent is which host's, after printing as a login script may.
    cat >$site/noted <<END
#!/bin/sh
printf 'Welcome'
echo \$\$ >$site/\$(echo \$SSH_CONNECTION | cut -d' ' -f3).pid
exec $(command -v longhaul) "\$@"
END
    # With this one, b3 hangs and b4 has no longhaul.
    cat >$site/faulty <<END
#!/bin/sh
case \$SSH_CONNECTION in
*127.0.2.3*) cat >/dev/null ;;
*127.0.2.4*) exit 127 ;;
*) exec $site/noted "\$@" ;;
esac
END
    chmod +x $site/{noted,faulty}
}

start_sshd() {
    ssh-keygen -qt ed25519 -N '' -f $site/host_key
    ssh-keygen -qt ed25519 -N '' -f $site/.ssh/id_ed25519
    cp $site/.ssh/{id_ed25519.pub,authorized_keys}
    echo "a?,b? $(<$site/host_key.pub)" >$site/.ssh/known_hosts
    echo 'KexAlgorithms curve25519-sha256' >$site/.ssh/config # the usual one is slow on an emulated processor
    printf 'ListenAddress %s\n' 127.0.{1,2}.{1..4} >$site/sshd_config
    /usr/sbin/sshd -f $site/sshd_config -h $site/host_key -o PidFile=none -o StrictModes=no
    listening 22
}

start_slurm() {
    cat >$SLURM_CONF <<END
ClusterName=lab
SlurmctldHost=lab(127.0.0.1)
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
StateSaveLocation=$site/state
SlurmdSpoolDir=$site/spool-%n
SlurmctldPidFile=$site/slurmctld.pid
SlurmdPidFile=$site/slurmd-%n.pid
SlurmctldLogFile=$site/slurmctld.log
SlurmdLogFile=$site/slurmd-%n.log
NodeName=a1 NodeAddr=127.0.1.1 Port=17001
NodeName=a2 NodeAddr=127.0.1.2 Port=17002
PartitionName=all Nodes=ALL Default=YES
END
    echo CgroupPlugin=cgroup/v1 >$site/cgroup.conf # none is used, but slurmd fails if it has to look for one
    mkdir $site/spool-a{1,2}
    ln -sf slurmstepd-wlm /usr/sbin/slurmstepd
    slurmctld-wlm
    listening 6817
    slurmd-wlm -N a1
    slurmd-wlm -N a2
    listening 17001
    listening 17002
}

# Runs a command that can reach the a hosts only through Slurm.
without_ssh_to_senders() {
    local status=0
    sed -i 's/^a?,//' $site/.ssh/known_hosts
    "$@" || status=$?
    sed -i 's/^/a?,/' $site/.ssh/known_hosts
    return $status
}

# Returns once the senders' port has sent more than the probes do. Starting sleep would be slow, under emulation.
# It is a subshell, so that $! stays the caller's.
await_traffic() (
    counter=/sys/class/net/ea/statistics/tx_bytes
    enough=$(($(<$counter) + 300000))
    until (($(<$counter) > enough)); do read -rt 0.2 || :; done <> <(:)
)

# Fails if an agent, one of its processes, or the ssh or srun that started it, is still there after so many seconds.
none_left() {
    local until=$((SECONDS + $1))
    while grep -as -e '--[a]gent' /proc/[0-9]*/cmdline >$site/left; [[ -s $site/left ]]; do
        ((SECONDS < until)) || { tr '\0' ' ' <$site/left >&2; return 99; }
        sleep 0.2
    done
}
