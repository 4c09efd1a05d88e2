"""Run qpsvm from a clone with nothing but Python: this makes and fills `.venv` as needed.

python run.py compare       any qpsvm command
python run.py test          the tests; further arguments go to pytest
python run.py manual        build the manual into site/
python run.py install lint  only install, with these extras
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
PYTHON = str(ENVIRONMENT / PROGRAMS / "python")


def succeed(*command: str) -> None:
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed; the installer's message is above.")


def find_uv() -> str:
    """uv installs many times faster than pip, and finds the Python of `.python-version`."""
    programs = ROOT / ".venv-uv" / PROGRAMS
    if found := shutil.which("uv") or shutil.which("uv", path=str(programs)):
        return found
    venv.create(programs.parent, with_pip=True, symlinks=os.name != "nt")
    succeed(str(programs / "python"), "-m", "pip", "install", "--quiet", "uv")
    return str(programs / "uv")


def install(*extras: str) -> None:
    """Install the checkout, unless that was done for this very pyproject.toml."""
    wanted = f"[{','.join(extras)}]" if extras else ""
    project, record = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"installed{wanted}"
    if record.exists() and record.read_bytes() == project:
        return
    print(f"Installing qpsvm{wanted} into {ENVIRONMENT} ...", file=sys.stderr)
    uv = find_uv()
    if not ENVIRONMENT.exists():
        succeed(uv, "venv", "--quiet", "--seed", str(ENVIRONMENT))
    # Python keeps the bytecode of what it imports, unless it was told not to.
    options = ["--quiet", "--python", str(ENVIRONMENT)]
    options += ["--compile-bytecode"] * sys.dont_write_bytecode
    succeed(uv, "pip", "install", *options, "--editable", f".{wanted}")
    record.write_bytes(project)


def main(arguments: list[str]) -> int:
    job, rest = arguments[:1], arguments[1:]
    if job == ["install"]:
        install(*rest)
        return 0
    if job == ["manual"]:
        install("docs")
        return subprocess.call([PYTHON, "-m", "mkdocs", "build", "--strict", *rest], cwd=ROOT)
    if job == ["test"]:
        install("test")
        pytest = [PYTHON, "-m", "pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=4"]
        one_thread_each = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.call([*pytest, *rest], cwd=ROOT, env=one_thread_each)
    install()
    # -P: files in the working folder must not take the place of modules.
    return subprocess.call([PYTHON, "-P", "-m", "qpsvm", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
