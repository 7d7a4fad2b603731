"""The tree of accounts and users, with their shares, as `sacctmgr` lists it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.errors import InputError, listing, located
from simsched.base.notes import note, note_unused
from simsched.files.csvfile import Row, Sheet
from simsched.files.disk import read_text

SACCTMGR_COMMAND = (
    "sacctmgr --parsable2 show assoc format=Cluster,Account,User,Partition,ParentName,Share"
)
ROOT = "root"
_AS_ITS_PARENT = ("parent", "2147483647")  # the number is how the database keeps the word

_LIMITS = (
    "GrpJobs",
    "GrpTRES",
    "GrpSubmit",
    "GrpWall",
    "GrpTRESMins",
    "GrpTRESRunMins",
    "MaxJobs",
    "MaxTRES",
    "MaxTRESPerNode",
    "MaxSubmit",
    "MaxWall",
    "MaxTRESMins",
    "Priority",
)
_COLUMNS = {
    "Share": ("fairshare", "shares", "rawshares"),
    "ParentName": ("parname", "parent"),
    "Cluster": (),
    "Account": (),
    "User": (),
    "Partition": (),
} | dict.fromkeys(_LIMITS, ())


class Association(NamedTuple):
    """A user in an account, or with no user, the account itself."""

    account: str
    user: str = ""


def association_of(account: str, user: str) -> Association:
    """That of a job. Jobs with no user are one user."""
    return Association(account, user or "(no user)")


class Member(NamedTuple):
    parent: str  # an account
    shares: float  # infinite for `parent`, which takes its parent's place


ShareTree = dict[Association, Member]  # all but the root account


def share_tree(path: Path | None, cluster: str, used: Iterable[Association]) -> ShareTree:
    """`used` are those that jobs name. Any that the file lacks has one share."""
    tree = _read(path, cluster) if path else {}
    users = {each.user for each in tree if each.user}
    absent = sorted(
        each for each in set(used) if each not in tree and (each.account or each.user not in users)
    )
    for account, user in absent:
        if account not in ("", ROOT):
            tree.setdefault(Association(account), Member(ROOT, 1))
        tree[Association(account or ROOT, user)] = Member(account or ROOT, 1)
    if path and absent:
        names = listing(f"{user} in {account}" if account else user for account, user in absent)
        note(f"users that it lacks get one share: {names}.", path)
    return tree


def _read(path: Path, cluster: str) -> ShareTree:
    needed = ("Account", "User", "Share")
    sheet = Sheet(path, read_text(path), _COLUMNS, needed, remedy=f"use `{SACCTMGR_COMMAND}`")
    rows = list(sheet)
    clusters = {row.text("Cluster") for row in rows}
    if len(clusters) > 1:
        if cluster not in clusters:
            raise InputError(
                f"{path}: it has the clusters {listing(sorted(clusters))}; "
                "add cluster=NAME to sacctmgr's command"
            )
        rows = [row for row in rows if row.text("Cluster") == cluster]
    note_unused(path, "limits", (name for name in _LIMITS if any(row.text(name) for row in rows)))
    if "ParentName" not in sheet.positions and len({row.text("Account") for row in rows}) > 2:
        note("it has no column ParentName, so every account is taken to be under root.", path)

    tree: ShareTree = {}
    for row in rows:
        association = Association(row.label("Account"), row.label("User"))
        if association != Association(ROOT):
            parent = association.account if association.user else row.label("ParentName") or ROOT
            tree.setdefault(association, Member(parent, _shares(row)))
    if len(tree) < sum(row.label("Account") != ROOT or bool(row.label("User")) for row in rows):
        note("shares by partition are not modelled: a user has those of its first row.", path)
    with located(path):
        for association in tree:
            ancestors_of(association, tree)
    return tree


def _shares(row: Row) -> float:
    return (
        math.inf
        if row.text("Share").lower() in _AS_ITS_PARENT
        else row.value("Share", units.whole, 1)
    )


def ancestors_of(association: Association, tree: ShareTree) -> list[Association]:
    """Its accounts from the top down, but for the root and those that share as `parent`."""
    path: list[Association] = []
    while (parent := tree[association].parent) != ROOT:
        if (association := Association(parent)) not in tree or association in path:
            raise InputError(f"the account {parent!r} is not under root; use `{SACCTMGR_COMMAND}`")
        path.append(association)
    return [account for account in reversed(path) if tree[account].shares < math.inf]
