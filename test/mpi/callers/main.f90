! Starts MPI through the Fortran bindings. Usage: job WORD
program main
    use, intrinsic :: iso_c_binding
    implicit none
    include 'mpif.h'
    interface
        subroutine run_job(words) bind(c)
            import
            character(kind=c_char) :: words(*)
        end subroutine
    end interface
    character(len=200) :: word
    integer :: error

    call get_command_argument(1, word)
    call MPI_Init(error)
    call run_job(trim(word) // c_null_char)
    call MPI_Finalize(error)
end program
