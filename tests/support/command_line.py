"""Runs `podgrid` in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import yaml

from podgrid.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def workload(self, id_):
        return next(each for each in self.json["workloads"] if each["id"] == id_)


def podgrid(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(each) for each in arguments])
    return Result(status, *(stream.detach().getvalue().decode() for stream in (out, err)))


def manifest(path, *objects):
    path.write_text(yaml.safe_dump_all(objects, sort_keys=False))
    return path
