"""Another commit's code, from this clone's history."""

import io
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def check_out(commit: str, folder: Path) -> Path:
    """With the folder first on PYTHONPATH, `python -m streamnb` is that commit.

    It runs on the libraries that are installed now, so only streamnb's own code differs.
    """
    if (folder / "streamnb").exists():  # with what numba has compiled since
        return folder
    archive = subprocess.run(
        ["git", "archive", "--end-of-options", commit, "streamnb"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        raise LookupError(f"git has no commit {commit} here: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
