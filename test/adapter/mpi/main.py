"""Starts MPI through mpi4py, which opens it late and locally. Usage: main.py LIBRARY JOB WAY"""

import ctypes
import sys

from mpi4py import MPI

library, job, way = sys.argv[1:]
assert MPI.Is_initialized()
sys.exit(ctypes.CDLL(library).run_job_with_mpi(job.encode(), way.encode()))
