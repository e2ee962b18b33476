"""A model with inputs and the results that TensorFlow gave for them, as a folder holds it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


class Failure(Exception):
    """aloop and the expected results disagree."""


def call(*words: str | Path) -> str:
    """Runs a command that must succeed, and gives its output."""
    try:
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=120, check=False)
    except subprocess.TimeoutExpired:
        raise Failure(f"{Path(words[0]).name} did not end") from None
    if done.returncode:
        raise Failure(f"exit {done.returncode}: {done.stderr.strip()[:600]}")
    return done.stdout


def load(path: Path) -> Arrays:
    with np.load(path) as arrays:
        return dict(arrays)


@dataclass
class Run:
    inputs: Path
    expected: Path


class Case:
    def __init__(self, folder: Path) -> None:
        record = json.loads((folder / "case.json").read_text())
        self.name = folder.name
        self.model: Path = folder / record["model"]
        self.fetches: list[str] = record["fetches"]
        self.runs = [Run(folder / run["inputs"], folder / run["expected"]) for run in record["runs"]]
        self.tolerance: dict[str, float] = record["tolerance"]
        self.is_timed: bool = record["bench"]

    @staticmethod
    def write(folder: Path, graph_def: bytes, inputs: list[Arrays], results: list[Arrays], tolerance: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.pb").write_bytes(graph_def)
        runs = [{side: f"{side}{index}.npz" for side in ("inputs", "expected")} for index in range(len(results))]
        for run, given, expected in zip(runs, inputs, results, strict=True):
            np.savez(folder / run["inputs"], allow_pickle=False, **given)
            np.savez(folder / run["expected"], allow_pickle=False, **expected)
        record = {"model": "model.pb", "fetches": list(results[0]), "runs": runs, "bench": False}
        bounds = {"rtol": tolerance, "atol": tolerance, "outliers": 0}
        (folder / "case.json").write_text(json.dumps(record | {"tolerance": bounds}))

    def selection(self) -> list[str]:
        return [] if self.model.is_dir() else ["--fetch", ",".join(self.fetches)]

    def verify(self, run: Run, results: Arrays) -> None:
        for key, wanted in load(run.expected).items():
            got = np.asarray(results[key])
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                raise Failure(f"{key} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}")
            wrong = got != wanted
            if wanted.dtype.kind == "f":
                wrong = ~np.isclose(got, wanted, self.tolerance["rtol"], self.tolerance["atol"], equal_nan=True)
            if np.count_nonzero(wrong) > self.tolerance["outliers"] * wanted.size:
                at = tuple(map(int, np.unravel_index(np.argmax(wrong), wanted.shape)))
                count = f"{np.count_nonzero(wrong)} of {wanted.size}"
                raise Failure(f"{run.inputs.name}: {key} differs in {count}; at {at} it is {got[at]}, not {wanted[at]}")

    def check(self, aloop: str, scratch: Path, model: Path | None = None, options: tuple[str, ...] = ()) -> None:
        """Runs the model, or a conversion of it, on each set of inputs."""
        for run in self.runs:
            saved, selection = (
                scratch / "results.npz",
                ["--fetch", ",".join(self.fetches)] if model else self.selection(),
            )
            call(aloop, "run", model or self.model, "--inputs", run.inputs, *selection, "--save", saved, *options)
            self.verify(run, load(saved))
