"""Run one job in one peer, and print the seconds that it took: `peer.py PEER JOB DATA OUT`."""

import importlib
import sys
import time
from pathlib import Path


def main(peer: str, job: str, data: str, out: str) -> None:
    """The clock starts once the peer's library is loaded."""
    module = importlib.import_module(f"peer_{peer}")
    start = time.perf_counter()
    module.run(job, Path(data), Path(out))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
