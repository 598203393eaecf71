"""Run clang-tidy on every source of a build directory, skipping those that have passed as they are now."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sandstorm-tidy"
TIDY = "clang-tidy-22"
GCC_ONLY = {"-Wno-stringop-overflow", "-fno-gnu-unique", "-fno-semantic-interposition", "-Wno-subobject-linkage"}


def flags_of(command: str) -> tuple[str, list[str]]:
    """The compiler, and its flags without the input and the output."""
    compiler, *words = shlex.split(command)
    return compiler, [word for word in words[:words.index("-o")] if word not in GCC_ONLY]


def fingerprint(source: Path, compiler: str, flags: list[str], version: bytes) -> str:
    """A hash of everything that the result depends on: the flags, the settings and each file read."""
    rule = subprocess.run([compiler, *flags, "-M", str(source)], check=True, capture_output=True, text=True)
    inputs = [Path(word) for word in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    inputs += [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]
    digest = hashlib.sha256(version + " ".join(flags).replace(str(ROOT), "").encode())
    for path in inputs:
        digest.update(str(path).replace(str(ROOT), "").encode() + path.read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], version: bytes) -> bool:
    source = Path(entry["file"])
    compiler, flags = flags_of(entry["command"])
    stamp = PASSED / fingerprint(source, compiler, flags, version)
    if stamp.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", str(source), "--", *flags],
                            capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    version = subprocess.run([TIDY, "--version"], check=True, capture_output=True).stdout
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, version), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
