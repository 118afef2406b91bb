"""The checkout as a user would clone it."""

import shutil
from pathlib import Path

from tool import ROOT, need, run


def snapshot_url() -> str:
    """The URL of a new git repository that has the checkout's files, committed or not."""
    # Other tests write caches meanwhile.
    left_out = shutil.ignore_patterns("target", "build", "__pycache__", ".*")
    shutil.copytree(ROOT, "source", symlinks=True, ignore=left_out)
    git = [need("git"), "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in [["init", "-b", "main"], ["add", "."], ["commit", "-m", "Snapshot"]]:
        run(*git, *words)
    return Path("source").absolute().as_uri()
