"""Which host is the master, and which hosts work."""

import re
from pathlib import Path

from simsched.common.errors import InputError, choices_hint
from simsched.common.xmlfile import attribute, fault, read_xml
from simsched.platform.model import Host


def default_roles(hosts: dict[str, Host], platform: Path) -> tuple[Host, list[Host]]:
    def role(host: Host) -> str:
        named = "master" if host.name.startswith("master_host") else ""
        return named or host.properties.get("role", "").strip().lower()

    ordered = sorted(hosts.values(), key=lambda host: natural_key(host.name))
    masters = [host for host in ordered if role(host) == "master"]
    workers = [host for host in ordered if role(host) not in ("master", "storage")]
    if not workers:
        raise InputError(f"{platform}: every host is a master or storage; add a host that works")
    return (masters or workers)[0], workers


def deployed_roles(hosts: dict[str, Host], deployment: Path) -> tuple[Host, list[Host]]:
    root = read_xml(deployment, "platform")
    master = None
    workers: dict[str, Host] = {}
    for actor in root.iter("actor", "process"):
        name, function = attribute(actor, "host", str), attribute(actor, "function", str)
        if function not in ("master", "worker"):
            raise fault(actor, f"function is {function!r}; expected 'master' or 'worker'")
        if name not in hosts:
            raise fault(actor, f"the platform has no host {name!r}; {choices_hint(name, hosts)}")
        if function == "master":
            if master:
                raise fault(actor, f"a second master, after {master.name!r}; expected exactly one")
            master = hosts[name]
        elif name in workers:
            raise fault(actor, f"a second worker on {name!r}; expected one, which uses every core")
        else:
            workers[name] = hosts[name]
    if not master or not workers:
        role = "worker" if master else "master"
        raise fault(root, f'no {role}; expected an <actor host="..." function="{role}"/>')
    return master, list(workers.values())


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts n2 before n10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
