"""Pack an unpacked release and the Python module as a wheel.

    python3 scripts/wheel.py VERSION PLATFORM PREFIX OUT    writes the wheel into the folder OUT
    python3 scripts/wheel.py VERSION                        only prints the version that the wheel has

scripts/package runs it. It needs only the standard library, so that a release needs no index of packages.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import stat
import sys
import time
import zipfile
from pathlib import Path
from typing import Iterator

MODULE = Path(__file__).resolve().parent.parent / "python" / "farmrun"

# The program loads MPI through glibc's dynamic linker, so there is no tag for musl. Go sets the oldest macOS.
PLATFORM_TAGS = {
    "linux/amd64": ["manylinux2014_x86_64", "manylinux_2_17_x86_64"],
    "linux/arm64": ["manylinux2014_aarch64", "manylinux_2_17_aarch64"],
    "darwin/amd64": ["macosx_12_0_x86_64"],
    "darwin/arm64": ["macosx_12_0_arm64"],
}

METADATA = """\
Metadata-Version: 2.1
Name: farmrun
Version: {version}
Summary: Task farm over MPI that stores every result exactly once
Home-page: https://github.com/farmrun/farmrun
License: MIT
Classifier: Typing :: Typed
Requires-Python: >=3.9
"""


def python_version(version: str) -> str:
    """Spell a version of scripts/package as PEP 440 does, so that pip puts releases in the same order."""
    release, _, rest = version.lstrip("v").partition("-")
    if stage := re.match(r"(a|alpha|b|beta|rc)\.?(\d+)(-|$)", rest):
        release += ("rc" if stage[1] == "rc" else stage[1][0]) + str(int(stage[2]))
        rest = rest[stage.end():]
    elif rest and not re.match(r"\d+-g[0-9a-f]+|dirty$", rest):  # those are git's, for what follows a tag
        release += ".dev0"
    local = ".".join(str(int(word)) if word.isdigit() else word for word in re.findall(r"[0-9a-z]+", rest.lower()))
    return f"{release}+{local}" if local else release


def files(prefix: Path, name: str) -> Iterator[tuple[str, Path]]:
    """Yield each file with its place in the wheel. pip puts bin and share side by side, as in the archive."""
    for path in sorted([*MODULE.glob("*.py"), MODULE / "py.typed"]):
        yield f"farmrun/{path.name}", path
    yield f"{name}.data/scripts/farmrun", prefix / "bin" / "farmrun"
    for path in sorted((prefix / "share").rglob("*")):
        if path.is_file():
            yield f"{name}.data/data/{path.relative_to(prefix)}", path
    for licence in "LICENSE", "THIRD-PARTY-LICENSES":
        yield f"{name}.dist-info/{licence}", prefix / "share" / "doc" / "farmrun" / licence


def record(contents: dict[str, bytes], own_place: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for place, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.writerow([place, f"sha256={digest}", len(data)])
    rows.writerow([own_place, "", ""])
    return text.getvalue().encode()


def pack(version: str, platform: str, prefix: str, out: str) -> None:
    version, tags = python_version(version), PLATFORM_TAGS[platform]
    name = f"farmrun-{version}"
    info = f"{name}.dist-info"
    contents = {place: path.read_bytes() for place, path in files(Path(prefix), name)}
    contents[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    contents[f"{info}/WHEEL"] = ("Wheel-Version: 1.0\nGenerator: farmrun\nRoot-Is-Purelib: false\n"
                                 + "".join(f"Tag: py3-none-{tag}\n" for tag in tags)).encode()
    contents[f"{info}/RECORD"] = record(contents, f"{info}/RECORD")

    date = max(time.gmtime(int(os.environ["SOURCE_DATE_EPOCH"]))[:6], (1980, 1, 1, 0, 0, 0))  # zip has none earlier
    path = Path(out, f"{name}-py3-none-{'.'.join(tags)}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for place, data in contents.items():
            entry = zipfile.ZipInfo(place, date)
            entry.external_attr = (stat.S_IFREG | (0o755 if ".data/scripts/" in place else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(python_version(sys.argv[1]))
    else:
        pack(*sys.argv[1:])
