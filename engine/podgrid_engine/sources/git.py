"""Asks git what the working tree was at its merge base with another revision.

Only plumbing commands are run. They write nothing, and the programs that a repository's settings
can name for them (filters and the file monitor) are switched off.
"""

import io
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from podgrid_engine.support.errors import InputError

_SUBMODULE, _LINK = b"160000", b"120000"
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone would else download the files that it lacks.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}
_DEEPEN = (
    "Fetch its history with `git fetch --unshallow`. In GitHub Actions, give actions/checkout "
    "`fetch-depth: 0`; in GitLab CI, set `GIT_DEPTH: 0`."
)


class MergeBase(Struct, frozen=True):
    # As the user typed it.
    revision: str
    commit: str
    top: Path
    # What each file that has changed since then held. None for a new one.
    contents: Mapping[Path, bytes | None]
    # What has changed too but cannot be read as it was, with the reason.
    unread: Mapping[Path, str]


def top_of(path: Path) -> Path | None:
    """The top of the work tree that holds a path, which need not exist."""
    real = Path(os.path.realpath(path))
    return next((e for e in (real, *real.parents) if os.path.lexists(e / ".git")), None)


def merge_base(top: Path, revision: str) -> MergeBase:
    git = _Git(top)
    commit = _common_commit(git, revision)
    # With no refresh of the index, this also lists files that were only touched.
    listing = git.output(
        "diff-index", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty", commit, "--"
    ).split(b"\0")
    others = git.output("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")
    contents: dict[Path, bytes | None] = {
        top / os.fsdecode(name): None for name in others if name and not name.endswith(b"/")
    }
    unread, wanted = {}, {}
    for header, name in zip(listing[::2], listing[1::2], strict=False):
        old_mode, new_mode, old_id, *_, status = header.lstrip(b":").split()
        path = top / os.fsdecode(name)
        if _SUBMODULE in (old_mode, new_mode):
            unread[path] = "This submodule has changed, and podgrid cannot read it as it was."
        elif status == b"A":
            contents[path] = None
        else:
            wanted[path] = b"%s:%s" % (commit.encode(), name) if old_mode == _LINK else old_id
    filtered = _filtered(git, list(wanted))
    for path, (kind, data) in zip(wanted, _objects(git, list(wanted.values())), strict=True):
        contents.pop(path, None)
        if kind == b"missing":
            raise InputError(
                f"this clone lacks {path.relative_to(top)} as it was at {commit[:12]}. "
                f"If it is a partial clone, `git diff {commit[:12]} > /dev/null` fetches it."
            )
        if kind != b"blob":
            unread[path] = "This link may have changed, and podgrid cannot follow it as it was."
        elif not _holds(path, data):
            if path in filtered:
                unread[path] = "Git keeps this file through a filter, and podgrid runs none."
            else:
                contents[path] = data
    return MergeBase(revision, commit, top, contents, unread)


def _common_commit(git: "_Git", revision: str) -> str:
    is_shallow = git.output("rev-parse", "--is-shallow-repository").strip() == b"true"
    head, other = _commit_of(git, "HEAD"), _commit_of(git, revision)
    if not head:
        raise InputError("this repository has no commit yet, so there is nothing to compare with")
    if not other:
        raise InputError(
            f"--base {revision}: git knows no such revision. {_cure(git, revision)}"
            + f" This clone is also shallow. {_DEEPEN}" * is_shallow
        )
    if common := git.run("merge-base", head, other).stdout.strip():
        return common.decode()
    if is_shallow:
        raise InputError(
            f"--base {revision}: this clone is shallow, and lacks the commit at which the branch "
            f"left it. {_DEEPEN}"
        )
    raise InputError(
        f"--base {revision}: it shares no history with HEAD. Name the branch that you merge into."
    )


def _commit_of(git: "_Git", revision: str) -> str | None:
    """The name goes through standard input, where git cannot take it for an option."""
    if not revision or not revision.isprintable():
        return None
    found = git.run("cat-file", "--batch-check", given=os.fsencode(revision) + b"^{commit}\n")
    match = re.fullmatch(rb"([0-9a-f]+) commit \d+\n", found.stdout)
    return match[1].decode() if match else None


def _cure(git: "_Git", revision: str) -> str:
    for remote in os.fsdecode(git.output("remote")).split():
        if _commit_of(git, f"{remote}/{revision}"):
            return f"Use --base {remote}/{revision}."
    return "`git branch --all` lists those that it knows, and `git fetch` brings in the others."


def _objects(git: "_Git", names: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the contents of each. A link gives those of what it points to."""
    # A line break in the name of a link would make two requests of one.
    given = b"".join(each.replace(b"\n", b"?") + b"\n" for each in names)
    stream = io.BytesIO(git.run("cat-file", "--batch", "--follow-symlinks", given=given).stdout)
    for _ in names:
        words = stream.readline().split()
        if words and words[-1].isdigit():
            yield words[-2], stream.read(int(words[-1]) + 1)[:-1]
        else:
            yield b"missing", b""


def _filtered(git: "_Git", paths: Sequence[Path]) -> set[Path]:
    """Git LFS and git-crypt store other bytes than those of the working tree."""
    given = b"".join(os.fsencode(each.relative_to(git.top)) + b"\0" for each in paths)
    drivers = git.output("check-attr", "-z", "--stdin", "filter", given=given).split(b"\0")[2::3]
    return {path for path, name in zip(paths, drivers, strict=True) if name in git.filters}


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == data
    except OSError:
        return False


class _Git:
    def __init__(self, top: Path) -> None:
        self.top = top
        self._settings = ["core.fsmonitor=false", f"core.hooksPath={os.devnull}"]
        keys = self.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout
        self.filters = {each[7:].rpartition(b".")[0] for each in keys.split(b"\0") if each}
        for name in map(os.fsdecode, self.filters):
            if "=" in name:
                raise InputError(f"git's filter {name} cannot be switched off. Rename it.")
            keys_off = ("clean=", "smudge=", "process=", "required=false")
            self._settings += (f"filter.{name}.{each}" for each in keys_off)

    def run(self, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        settings = (word for each in self._settings for word in ("-c", each))
        try:
            return subprocess.run(
                ["git", *settings, *arguments],
                cwd=self.top,
                env=os.environ | _ENVIRONMENT,
                input=given,
                capture_output=True,
            )
        except FileNotFoundError:
            raise InputError("git is not on the PATH. Install it: https://git-scm.com") from None

    def output(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self.run(*arguments, given=given)
        if done.returncode:
            raise InputError(f"git {arguments[0]}: {os.fsdecode(done.stderr).strip()}")
        return done.stdout
