"""Telling a workload file from a generator, such as `bag:tasks=500`."""

import inspect
import os
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

from simsched.base.errors import InputError, choices_hint, located
from simsched.base.rules import Spec
from simsched.files.disk import PathLike
from simsched.options.declare import file
from simsched.options.generate import GeneratorOptions

G = TypeVar("G", bound=GeneratorOptions)


def is_generator(workload: PathLike, generators: Collection[str]) -> bool:
    return os.fspath(workload).partition(":")[0] in generators


def workload_file(workload: PathLike, generators: Collection[str]) -> Path | None:
    """The file that `workload` names, or None if it names a generator."""
    path = file(workload)
    name, colon, _ = os.fspath(workload).partition(":")
    if path.is_file() or not (name in generators or (colon and name.isalpha())):
        return path
    if name not in generators:
        raise InputError(f"{workload}: no such file or generator; {choices_hint(name, generators)}")
    return None


def generator_options(workload: PathLike, options: type[G], seed: int, **defaults: object) -> G:
    given = given_parameters(workload, options)
    with located(workload):
        return options.of({"seed": seed} | defaults | given)


def given_parameters(workload: PathLike, options: type[GeneratorOptions]) -> dict[str, str]:
    spec = Spec.parse(os.fspath(workload))
    keys = list(inspect.get_annotations(options))  # its own, without those it inherits
    if len(spec.positional) > len(keys):
        raise InputError(f"{workload}: too many values; expected at most {', '.join(keys)}")
    return dict(zip(keys, spec.positional, strict=False)) | spec.named
