! GPU buffers through one of Fortran's bindings: define MPIF_H, USE_MPI or USE_MPI_F08.
! It links with the test program as a library, for the memory.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
program bindings
    use, intrinsic :: iso_c_binding
#if defined(USE_MPI_F08)
    use mpi_f08
#elif defined(USE_MPI)
    use mpi
#endif
    implicit none
#ifdef MPIF_H
    include 'mpif.h'
#endif
    interface
        type(c_ptr) function new_gpu_memory(bytes) bind(c)
            import
            integer(c_size_t), value :: bytes
        end function
        subroutine store_on_gpu(gpu, host, bytes) bind(c)
            import
            integer(c_int) :: gpu(*), host(*)
            integer(c_size_t), value :: bytes
        end subroutine
        subroutine expect_on_gpu(gpu, host, bytes) bind(c)
            import
            integer(c_int) :: gpu(*), host(*)
            integer(c_size_t), value :: bytes
        end subroutine
    end interface
    integer, parameter :: n = 60000
    integer(c_size_t), parameter :: bytes = 4 * n
    integer(c_int), pointer, contiguous :: sent(:), received(:)
    integer(c_int) :: numbers(n), expected(n)
    integer :: error, rank, peer, i
    HANDLE(MPI_Datatype) :: odd
    HANDLE(MPI_Request) :: requests(2)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    peer = 1 - rank
    numbers = [(i, i = 1, n)]
    call c_f_pointer(new_gpu_memory(bytes), sent, [n])
    call c_f_pointer(new_gpu_memory(bytes), received, [n])
    call store_on_gpu(sent, numbers + rank, bytes)

    call MPI_Sendrecv(sent, n, MPI_INTEGER, peer, 0, received, n, MPI_INTEGER, peer, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    expected = numbers + peer
    call expect_on_gpu(received, expected, bytes)

    ! A short message into every second element.
    call MPI_Type_vector(n / 2, 1, 2, MPI_INTEGER, odd, error)
    call MPI_Type_commit(odd, error)
    call MPI_Irecv(received, 1, odd, peer, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, n / 3, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Type_free(odd, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    expected(1:2 * (n / 3):2) = numbers(1:n / 3) + peer
    call expect_on_gpu(received, expected, bytes)

    call MPI_Recv_init(received, n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Start(requests(1), error)
    call MPI_Send(sent, n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    call MPI_Request_free(requests(1), error)
    call expect_on_gpu(received, numbers + peer, bytes)

    call MPI_Allreduce(MPI_IN_PLACE, received, n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    call expect_on_gpu(received, 2 * numbers + 1, bytes)

    call MPI_Finalize(error)
    if (rank == 0) print '(a)', 'passed in Fortran'
end program
