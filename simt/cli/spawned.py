"""Where a process starts that the script of `simt run` makes with `multiprocessing`.

Unless it is forked, such a process imports its parent's main module again. It is sent here instead,
so that it reads the script with simt in place of `numba.cuda`, as its parent did.
"""

import atexit
import os
import runpy
from contextlib import ExitStack

from simt.runtime.impersonation import as_numba

if __name__ == "__mp_main__":
    _for_life = ExitStack()
    _for_life.enter_context(as_numba())
    atexit.register(_for_life.close)
    globals().update(runpy.run_path(os.environ["SIMT_SCRIPT"], run_name=__name__))
