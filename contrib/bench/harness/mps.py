"""A private MPS daemon, under which processes share the GPU without taking turns."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from .session import Session

CONTROL = "nvidia-cuda-mps-control"
MODES = {"no-mps": "no MPS", "mps": "MPS"}
MOST_CLIENTS = 40  # a server takes 48


def modes(session: Session) -> list[str]:
    return list(MODES) if session.platform.on_gpu and shutil.which(CONTROL) else ["no-mps"]


def settings_of(mode: str) -> AbstractContextManager[tuple[str, ...]]:
    return daemon() if mode == "mps" else nullcontext(())


@contextmanager
def daemon() -> Iterator[tuple[str, ...]]:
    """Gives the settings of its clients. No other process finds it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        settings = {f"CUDA_MPS_{name}_DIRECTORY": directory for name in ("PIPE", "LOG")}
        environment = os.environ | settings
        try:
            subprocess.run([CONTROL, "-d"], env=environment, check=True)
            yield tuple(f"{name}={value}" for name, value in settings.items())
        finally:
            subprocess.run([CONTROL], input=b"quit\n", env=environment, check=False, timeout=30)
