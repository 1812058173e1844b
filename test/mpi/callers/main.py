"""Starts MPI through mpi4py, which opens it late and locally. Usage: main.py LIBRARY WORD..."""

import ctypes
import sys

from mpi4py import MPI

library, *words = sys.argv[1:]
assert MPI.Is_initialized()
ctypes.CDLL(library).run_job(" ".join(words).encode())
