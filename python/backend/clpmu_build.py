"""scikit-build-core's back end, with a wheel whose tag says which glibc it needs."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import scikit_build_core.build
from scikit_build_core.build import *  # noqa: F403


def build_wheel(  # type: ignore[no-redef]
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, scikit_build_core.build.build_wheel(folder, config_settings, metadata_directory))
        tagged = Path(folder, "tagged")
        repair = [sys.executable, "-m", "auditwheel", "repair", "--patcher", "none", "-w", str(tagged)]
        # A system that is newer than every manylinux tag keeps `linux`, and can still install its own wheel.
        wheel = next(tagged.glob("*.whl")) if subprocess.call([*repair, str(plain)]) == 0 else plain
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
