"""The files that a study's runs read, and a key that changes when any input does."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

import numpy as np

from simsched.base.rules import Spec, is_users
from simsched.files.disk import read_bytes
from simsched.platform.model import Platform
from simsched.runs.inputs import InputCache, input_files
from simsched.runs.kinds import KINDS
from simsched.study.journal import OF_A_USERS_RULE
from simsched.study.model import StudyRun
from simsched.study.sources import modules_of, paths_in_parameters
from simsched.study.watch import Watch
from simsched.version import __version__
from simsched.workload.formats import WorkloadFile
from simsched.workload.source import workload_file


@cache
def code_version() -> str:
    """It changes with simsched's code, which the version number alone may not."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.glob("engine/build/patches/*.*")]):
        digest.update(path.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:12]}"


class StudyFiles:
    def __init__(self) -> None:
        self.cache = InputCache()
        self.fingerprint = self.cache.fingerprint
        self.watch = Watch()
        self._was_a_file = cache(os.path.isfile)  # one that appears later is a rule's output
        self._modules_of = cache(modules_of)
        self.format = cache(lambda path: WorkloadFile(path).format)

    def platform_of(self, run: StudyRun) -> Platform:
        options = KINDS[run.kind].options.of(run.options)
        return self.cache.platform(run.settings["platform"], options.deployment)

    def files(self, run: StudyRun) -> dict[str, Path]:
        """Those that simsched reads or imports for it, which can be taken to another machine."""
        kind = KINDS[run.kind]
        options = kind.options.of(run.options)
        site = self.platform_of(run)
        files = input_files(site, workload_file(run.settings["workload"], kind.generators), options)
        for part, path in list(files.items()):
            if not path.is_file():
                read_bytes(path)  # which says what is wrong
            if path.suffix == ".py":
                beside = [m for m in self._modules_of(path) if m.is_relative_to(path.parent)]
                files |= {f"{part} {n}": module for n, module in enumerate(beside)}
        return files

    def found_by_rules(self, run: StudyRun) -> list[Path]:
        """Other files that the user's rules are known to read, wherever those run."""
        found = []
        for rule in filter(is_users, KINDS[run.kind].options.of(run.options).rules()):
            paths = filter(self._was_a_file, paths_in_parameters(rule))
            found += [Path(path).absolute() for path in paths]
            if isinstance(rule, str) and (path := Spec.parse(rule).file):
                found += [m for m in self._modules_of(path) if not m.is_relative_to(path.parent)]
        return found

    def key(self, run: StudyRun) -> str:
        """Empty if an option is a Python object: nothing tells when that changes."""
        options = KINDS[run.kind].options.of(run.options)
        objects = [r for r in options.rules() if is_users(r) and not isinstance(r, str)]
        if objects or any(map(callable, run.settings.values())):
            return ""
        files = self.files(run) | {f"found {n}": p for n, p in enumerate(self.found_by_rules(run))}
        recorded = json.dumps([options.recorded(), str(run.settings["workload"])])
        for path in files.values():  # so that a study can be moved
            recorded = recorded.replace(json.dumps(str(path))[1:-1], path.name)
        hashes = {part: self.fingerprint(path)["sha256"] for part, path in files.items()}
        identity = code_version(), np.__version__, run.kind, recorded, hashes
        prefix = OF_A_USERS_RULE if options.has_users_code() else ""
        return prefix + hashlib.sha256(repr(identity).encode()).hexdigest()
