"""Run rsclass, and press Ctrl-C once the main thread is inside the function that is named first."""

import os
import signal
import sys
import threading
import time
import traceback

from rsclass.cli import main


def press(function):
    def is_inside():
        frame = sys._current_frames()[threading.main_thread().ident]
        return any(step.f_code.co_name == function for step, _ in traceback.walk_stack(frame))

    while not is_inside():
        time.sleep(0.02)
    time.sleep(0.5)
    if os.name == "nt":
        os.kill(0, signal.CTRL_C_EVENT)  # to every process on this console
    else:
        os.kill(os.getpid(), signal.SIGINT)


signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=press, args=[sys.argv.pop(1)], daemon=True).start()
main()
