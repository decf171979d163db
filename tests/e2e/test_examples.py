"""The commands in the README and the manuals run as they are written."""

import os
import re
import signal

import pytest

from harness import HEAPTOP, ROOT, Process
from jvm import Jvm

PAGES = ["README.md", "man/heaptop.1", "docs/cli.md", "docs/java.md", "docs/json.md"]
TEXT = "".join((ROOT / page).read_text() for page in PAGES).replace("\\-", "-").replace("|\n", "|")
EXAMPLES = sorted(set(re.findall(r"^\t?sudo (heaptop\b.*?)(?: +#.*)?$", TEXT, re.MULTILINE)))


@pytest.fixture(scope="module")
def java():
    return Jvm.launch("system", "Serial")


def test_examples_were_found():
    assert {"stat", "pauses", "profile", "serve"} <= set(" ".join(EXAMPLES).split())


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example, java, tmp_path):
    """One without a command is interrupted as soon as it traces."""
    (tmp_path / "Makefile").write_text("all:\n")
    any_port = " --web.listen-address 127.0.0.1:0" if "serve" in example else ""
    script = f"""set -o pipefail
        heaptop() {{ sh -c 'echo $$ >pid; exec "$@"' sh {HEAPTOP} "$@"; }}
        {example}{any_port}"""
    shell = Process("bash", "-c", script, cwd=tmp_path, env={"pid": java.pid})
    assert shell.stderr.next().startswith("heaptop: tracing"), shell.describe()
    if " -- " not in example:
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGINT)
    output = shell.finish()

    if written := re.search(r" -o (\S+)", example):
        assert (tmp_path / written[1]).stat().st_size > 0
    else:
        assert output or re.search("serve|jq", example)
