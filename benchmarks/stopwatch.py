"""Run a command, then write what it used to a file: stopwatch.py FILE COMMAND...

That is its seconds, its peak bytes of memory, and the bytes that it read from disk. A child
inherits its parent's peak memory, so the parent must be a process as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    used = f"{seconds} {peak} {usage.ru_inblock * 512}"
    os.write(os.open(report, os.O_WRONLY | os.O_CREAT), used.encode())
    sys.exit(os.waitstatus_to_exitcode(status))
