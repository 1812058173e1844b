/* Usage: job JOB [WAY] */
#include "messenger.h"

int main(int argc, char** argv) {
    return run_job_with_mpi(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
}
