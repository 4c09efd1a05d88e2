"""Run qpsvm from a clone with nothing but Python: this makes and fills `.venv` as needed.

python run.py compare       any qpsvm command
python run.py test          the tests; further arguments go to pytest
"""

from __future__ import annotations  # an old Python must get as far as the version check

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str) -> None:
    """Install the checkout, unless that was done for this very pyproject.toml."""
    project, record = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"installed{extras}"
    if record.exists() and record.read_bytes() == project:
        return
    print(f"Installing qpsvm{extras} into {ENVIRONMENT} ...", file=sys.stderr)
    # A first attempt may have left an environment without pip, so it is made until one succeeds.
    if not any(ENVIRONMENT.glob("installed*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed; pip's message is above.")
    record.write_bytes(project)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - nothing has checked the version yet
        sys.exit("qpsvm needs Python 3.11 or later.")
    if arguments[:1] != ["test"]:
        install("")
        # -P: files in the working folder must not take the place of modules.
        return subprocess.call([str(PYTHON), "-P", "-m", "qpsvm", *arguments])
    install("[test]")
    pytest = [str(PYTHON), "-m", "pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=4"]
    one_thread_each = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.call([*pytest, *arguments[1:]], cwd=ROOT, env=one_thread_each)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
