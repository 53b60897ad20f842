import re
import subprocess
import sys
from collections import OrderedDict, namedtuple
from pathlib import Path

import pytest

import tapecheck
from tapecheck.live.nests import named_arguments, replace_leaves
from tapecheck.user.differences import Comparison, Difference
from tapecheck_cases import all_cases


def test_importing_the_package_loads_no_framework_nor_numpy():
    code = "import sys, tapecheck; print({'numpy', 'tensorflow', 'jax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_exported_name_exists():
    pytest.importorskip("tensorflow")
    pytest.importorskip("jax")
    assert all(callable(getattr(tapecheck, name)) for name in tapecheck.__all__)
    assert not hasattr(tapecheck, "check_gradients")


def test_a_missing_framework_is_named():
    code = "import sys, tapecheck; sys.modules['tensorflow'] = None; tapecheck.why_none"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "tapecheck.why_none needs tensorflow, which is not installed" in done.stderr


def test_every_rule_cited_has_a_case():
    patterns = ("user/**/*.py", "steps/*.py", "**/live/**/*.py")
    harness = Path(tapecheck.__file__).parent
    sources = " ".join(path.read_text() for pattern in patterns for path in harness.glob(pattern))
    cited = set(re.findall(r"\b[A-Z]{3,}-\d\d\b", sources))
    assert "NONE-06" in cited
    assert cited <= {case.rule for case in all_cases()}


def test_the_users_text_is_escaped_in_a_notebook():
    text = "<script>alert(1)</script>"
    result = Comparison([Difference(kind="different", name=text, why=text)], values=text)
    assert "<script>" not in result._repr_html_()
    assert result._repr_html_().count("&lt;script&gt;") == repr(result).count(text) == 3


def test_nests_keep_their_types_and_name_their_leaves():
    pair = namedtuple("pair", "left right")
    args = (OrderedDict(b=1, a=[2]), pair(3, None))
    names = [name for name, _ in named_arguments(lambda p, *rest: None, args)]
    assert names == ["p['b']", "p['a'][0]", "args[1].left", "args[1].right"]
    rebuilt = replace_leaves(args, "wxyz")
    assert rebuilt == (OrderedDict(b="w", a=["x"]), pair("y", "z"))
    assert list(map(type, rebuilt)) == [OrderedDict, pair]
