! Starts MPI through the Fortran bindings. Usage: job JOB WAY
program main
    use, intrinsic :: iso_c_binding
    implicit none
    include 'mpif.h'
    interface
        integer(c_int) function run_job_with_mpi(job, way) bind(c)
            import
            character(kind=c_char) :: job(*), way(*)
        end function
    end interface
    character(len=64) :: job, way
    integer :: error

    call get_command_argument(1, job)
    call get_command_argument(2, way)
    call MPI_Init(error)
    if (run_job_with_mpi(trim(job) // c_null_char, trim(way) // c_null_char) /= 0) error stop
    call MPI_Finalize(error)
end program
