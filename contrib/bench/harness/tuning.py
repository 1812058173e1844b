"""The settings under which each stock MPI stages 16 MiB of pool memory fastest."""

from .results import table

UCX = (
    "UCX_CUDA_COPY_ASYNC_MEM_TYPE=cuda",
    "UCX_RNDV_FRAG_MEM_TYPES=cuda",
    "UCX_RNDV_FRAG_SIZE=host:512K,cuda:16M",
    "UCX_RNDV_FRAG_ALLOC_COUNT=host:128,cuda:8",
)
# CUDA cannot pin smcuda's segment while its file is on a disk.
SEGMENT_IN_MEMORY = "OMPI_MCA_shmem_mmap_relocate_backing_file=1"
TUNED = {
    "ucx": UCX,
    "ob1": (SEGMENT_IN_MEMORY, "OMPI_MCA_btl_smcuda_accelerator_max_send_size=2097152"),
    "ompi4": (
        SEGMENT_IN_MEMORY,
        "OMPI_MCA_btl_smcuda_cuda_max_send_size=2097152",
        "OMPI_MCA_btl_smcuda_use_cuda_ipc=0",
    ),
    "mvapich": ("MPIR_CVAR_NOLOCAL=1", *UCX),
}


def settings_table(labels: dict[str, str]) -> str:
    return table(
        ["MPI", "Tuned settings"],
        ([labels[stack], " ".join(f"`{each}`" for each in TUNED[stack])] for stack in TUNED),
    )
