"""Keeping the user's paths and host name out of what gets published."""

import re
import socket
from functools import cache

# An absolute path of two parts or more. What precedes it tells it from `a/b/c`, from a URL and
# from the division in `(x)/y/z`. TensorFlow's device names look like paths, and are kept.
_PATH = re.compile(
    r"""(?:(?<![\w.)\]}/:<-])(?:file://|~)?/(?!job:|device:|physical_device:)(?:[\w.@+=-]+/)+
        |\b[A-Za-z]:\\(?:[\w.@+= -]+\\)+)""",
    re.VERBOSE,
)
_QUOTED_PATH = re.compile(r"""(?<=["'])/(?!job:|device:|physical_device:)(?:[\w.@+=() -]+/)+""")


@cache
def _host_name() -> re.Pattern[str] | None:
    """A name that is a plain short word, such as `tape` or `gpu`, says nothing and is left."""
    name = socket.gethostname()
    if name == "localhost" or (name.isalpha() and len(name) < 9):
        return None
    return re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-])")


def scrub(text: str) -> str:
    """Cut each absolute path down to its last part, and hide this machine's name."""
    text = text.encode(errors="replace").decode()  # A file's name need not be UTF-8.
    if "/" in text or "\\" in text:
        text = _PATH.sub(".../", _QUOTED_PATH.sub(".../", text))
    host = _host_name()
    return host.sub("<host>", text) if host else text
