"""`python -m ndmove` runs the ndmove command of the library that this module uses."""

import os
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    command = Path(__file__).parent / "_native" / "ndmove"
    os.execv(command, [str(command), *sys.argv[1:]])
