"""The `rowmill` command, which hands over to the binary."""

import os
import signal
import subprocess
import sys

from ._binary import BINARY


def main() -> None:
    """Run the binary with this process's arguments, and end with its status."""
    command = [str(BINARY), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows can't replace a process. The binary gets Ctrl-C too, and needs time to undo its work.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        sys.exit(subprocess.call(command))
    # Python ignores these, and the binary would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(BINARY, command)


if __name__ == "__main__":
    main()
