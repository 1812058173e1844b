# shellcheck shell=bash disable=SC2154
# A cluster on this machine, under Debian's Slurm; source it after routing.sh.
#
# The suite moves into namespaces of its own, which have no way out, and all that it starts ends with
# it. It is the head node there. Each compute node has its own network, name, boot id, processes and
# shared memory, and two simulated GPUs. The files are shared.

nodes=(node1 node2 node3)
subnet=10.0.0
export SLURM_CONF=$scratch/slurm/slurm.conf
PATH=$PATH:/usr/sbin:/sbin

# enter_cluster SUITE: runs the suite again inside, or prints what is missing and fails.
enter_cluster() {
    local isolate=(unshare --net --uts --ipc --pid --fork --kill-child --mount-proc)
    ((BASHPID != 1)) || return 0
    if ! type ip munged slurmctld slurmd srun &>/dev/null; then
        echo "needs Slurm (slurmctld, slurmd, slurm-client, munge) and iproute2"
    elif ((EUID != 0)) || ! "${isolate[@]}" true; then
        echo "needs root, to make namespaces and to run Slurm"
    else
        exec "${isolate[@]}" bash "$1" >&3
    fi
    return 1
}

# start_node NUMBER
start_node() {
    local name=node$1
    mkdir "$name"
    cat /proc/sys/kernel/random/uuid >"$name/boot_id"
    ip netns add "$name"
    ip link add "$name" master switch up type veth peer name eth0 netns "$name"
    ip -n "$name" address add "$subnet.$1/24" dev eth0
    ip -n "$name" link set eth0 up
    ip -n "$name" link set lo up
    # shellcheck disable=SC2016 # for the inner shell, which stays as process 1
    ip netns exec "$name" unshare --uts --ipc --pid --fork --mount-proc bash -ec '
        hostname "$1"
        mount -t tmpfs tmpfs /dev/shm
        mount --bind "$1/boot_id" /proc/sys/kernel/random/boot_id
        slurmd -D || exit' node "$name" &>"$name/log" &
}

describe_cluster() {
    local number
    {
        echo "127.0.0.1 localhost"
        echo "$subnet.254 head"
        for number in "${!nodes[@]}"; do echo "$subnet.$((number + 1)) ${nodes[number]}"; done
    } >hosts
    cat >slurm.conf <<TEXT
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/%n
SlurmdPidFile=$PWD/%n/pid
TmpFS=/dev/shm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MpiDefault=pmix
KillWait=1
GresTypes=gpu
NodeName=node[1-${#nodes[@]}] CPUs=$(nproc) Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE
TEXT
    # Slurm hands out device files, and any will do.
    printf 'Name=gpu Flags=nvidia_gpu_env File=/dev/%s\n' full zero >gres.conf
    # Nothing here uses one, and this version does not look for any as it starts.
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
}

start_cluster() {
    local number
    unset LD_LIBRARY_PATH
    mkdir slurm && cd slurm || return
    describe_cluster
    hostname head
    mount --bind hosts /etc/hosts
    mount -t tmpfs -o mode=755 tmpfs /run
    ip link set lo up
    ip link add switch up type bridge
    ip address add "$subnet.254/24" dev switch
    mungekey --keyfile=/run/munge.key
    munged --key-file=/run/munge.key --socket=/run/munge.socket --pid-file=/run/munge.pid \
        --log-file=/run/munge.log --seed-file=/run/munge.seed
    slurmctld -D &>head.log &
    for number in "${!nodes[@]}"; do start_node $((number + 1)); done
    for _ in {1..300}; do
        [[ $(sinfo --noheader --format '%D %t' 2>&1) != "${#nodes[@]} idle" ]] || return 0
        sleep 0.1
    done
    tail head.log ./*/log && false
}

# stack_run [VARIABLE=VALUE...] COMMAND...
# Replaces that of mpi.sh. $placement holds srun's options.
stack_run() {
    local interface=pmix pml=ob1 settings=("UCX_TLS=$UCX_TLS,tcp" OMPI_MCA_btl_tcp_if_include=eth0)
    case $stack in
        ucx) pml=ucx ;;
        ob1) settings+=("OMPI_MCA_btl=self,sm,smcuda,tcp") ;;
        *ompi*) settings+=("OMPI_MCA_btl=$OMPI_MCA_btl,tcp" "OPAL_PREFIX=$mpi_prefix") ;;
        *) interface=pmi2 settings+=({MPIR_CVAR,MVP}_CH4_NETMOD=ucx) ;;
    esac
    # shellcheck disable=SC2016,SC2086 # for the rank's shell; several options
    timeout --foreground --kill-after=5 120 srun --mpi=$interface --kill-on-bad-exit $placement \
        bash -c 'export MLC_SIM_JOB=$0/$HOSTNAME; mkdir -p "$MLC_SIM_JOB"; exec env "$@"' \
        "$(mktemp -d)" "${settings[@]}" OMPI_MCA_pml=$pml "MLC_SIM_MPS=${MLC_SIM_MPS:-1}" "$@"
}
