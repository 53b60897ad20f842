import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a `random.py` would hide the library's.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():  # noqa: PTH109 (not yet safe)
        del sys.path[0]

    from tapecheck.cli import main

    main()
