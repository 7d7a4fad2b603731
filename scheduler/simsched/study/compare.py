"""`simsched.compare`."""

from contextlib import ExitStack, nullcontext
from typing import Any

from simsched.base.errors import InputError, located
from simsched.base.notes import collecting_notes, note
from simsched.base.processes import taking_turns
from simsched.files.disk import PathLike
from simsched.runs.result import Result
from simsched.study.definition import define_study
from simsched.study.keys import StudySource, read_keys
from simsched.study.ranking import analyse
from simsched.study.record import outline_of, study_result
from simsched.study.runner import Runner


@taking_turns()
@collecting_notes()
def compare(
    study: StudySource = None,
    *,
    out: PathLike | None = None,
    processes: int | None = None,
    dask: str | None = None,
    resume: bool = False,
    force: bool = False,
    **keys: Any,
) -> Result:
    """Run every variant of a study, and rank them.

    `study` is a TOML file or a mapping. Other keywords are its keys, and override it. With `out`,
    the result is saved there, and runs that are already done are not done again. Those of your own
    rules are, unless you give `resume`. Another study there is replaced only with `force`.
    """
    given = read_keys(study, keys)
    with ExitStack() as scratch:
        with located(given.path) if given.path else nullcontext():
            defined = define_study(given, scratch)
            if "tune" in given.values and not defined.baseline:
                raise InputError("only [tune] varies anything; give it to `simsched tune`")
            if not defined.axes:
                raise InputError(
                    "nothing varies; add a [vary] table, or give --vary NAME=VALUE twice"
                )
        if "tune" in given.values:
            note("[tune] is not used: it is for `simsched tune`.", given.path)
        with Runner(
            defined,
            outline_of(defined),
            out=out,
            force=force,
            resume=resume,
            processes=processes,
            dask=dask,
        ) as runner:
            runner.check(defined)
            done = runner.run(defined, says_what_is_done=True)
            done.refuse_if_all_failed()
            result = study_result(done, analyse(defined, done.table), runner.fingerprints, {})
            runner.save(result)
    return result
