# shellcheck shell=bash disable=SC2154
# For the suites of routing; source it after suite.sh.

# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

# shellcheck disable=SC2034
ours=("$memlocus" run --)

# Stock prints these too. A transport that fails to map memory goes another way, and MPICH leaks what
# a freed request held.
noise='cuIpcOpenMemHandle\(\) failed: already mapped$|Failed to register remote memory'
noise+='|^\[WARNING\] yaksa: |was not returned to mpool ucp_requests$'

# MPICH's single copy fails on a host type of more than 1,024 blocks.
export MPIR_CVAR_CH4_CMA_ENABLE=0

# On the simulation, a job has MPS unless it sets MLC_SIM_MPS=0.
lacks_mps() { on_gpu && [[ ! ${CUDA_MPS_PIPE_DIRECTORY:-} ]]; }

on_stack() {
    use_stack "$2" >"missing-$2" || { skip "routing on $2" "$(<"missing-$2")" && return; }
    # Open MPI 4's default one crashes in MPI_Compare_and_swap on shared memory.
    [[ $stack != *ompi* ]] || export OMPI_MCA_osc=sm,pt2pt
    mkdir "$stack" && cd "$stack" || return
    check "$stack: the job builds" build_job job
    [[ ! -x job ]] || "$1"
}

# on_each_stack FUNCTION
# Runs it with each stack chosen, in a directory that has ./job. On a GPU the stacks run side by side,
# unless $alone is set, and only conda-forge's are needed. MLC_MPI_STACKS may name others.
on_each_stack() {
    local name names=("${stacks[@]}" "${stacks_without_cuda[@]}")
    if on_gpu; then names=("${stacks[@]}" as-shipped); fi
    [[ ! ${MLC_MPI_STACKS:-} ]] || read -ra names <<<"$MLC_MPI_STACKS"
    for name in "${names[@]}"; do
        apart on_stack "$1" "$name" &
        if ! on_gpu || [[ ${alone:-} ]]; then wait; fi
    done
    wait
}
