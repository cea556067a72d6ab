"""Run one job in one peer, and print the seconds that it took: `peer.py PEER JOB DATA OUT`.

A peer is a module `peer_NAME`. Its `JOBS` are those that it can do, and its `run(job, out)` does one,
from the files in the working directory to files in `out`.
"""

import importlib
import os
import sys
import time
from pathlib import Path
from types import ModuleType


def load(peer: str) -> ModuleType:
    """The module that holds a peer's jobs."""
    return importlib.import_module(f"peer_{peer.lower()}")


def main(peer: str, job: str, data: str, out: str) -> None:
    """The clock starts once the peer's library is loaded."""
    module = load(peer)
    os.chdir(data)
    start = time.perf_counter()
    module.run(job, Path(out))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
