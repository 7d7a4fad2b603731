"""From a platform file, and perhaps a deployment, to a Platform."""

from collections import Counter
from pathlib import Path

from simsched.common.errors import choices_hint
from simsched.common.xmlfile import fault, read_xml
from simsched.platform.gateways import add_bypasses
from simsched.platform.hosts import read_hosts
from simsched.platform.model import Host, Platform
from simsched.platform.normalise import simgrid_copy
from simsched.platform.profiles import Attachment, take_profiles
from simsched.platform.roles import default_roles, deployed_roles
from simsched.platform.upgrade import upgrade


def load_platform(path: Path, deployment: Path | None = None) -> Platform:
    root = read_xml(path, "platform")
    upgrade(root)
    hosts = read_hosts(root)
    files = {"platform": path}
    attachments = take_profiles(root, path.parent, files)
    for attached in attachments:
        if attached.kind in ("SPEED", "HOST_AVAIL"):
            _attach_to_host(attached, hosts)
    if deployment:
        files["deployment"] = deployment
        master, workers = deployed_roles(hosts, deployment)
    else:
        master, workers = default_roles(hosts, path)
    add_bypasses(root)
    # The master plays host failures itself: SimGrid aborts on a transfer to a host that is off.
    xml, source_lines = simgrid_copy(root, [a for a in attachments if a.kind != "HOST_AVAIL"])
    return Platform(
        path=path,
        hosts=list(hosts.values()),
        master=master,
        workers=workers,
        link_states=[a.profile for a in attachments if a.kind == "LINK_AVAIL"],
        files=files,
        xml=xml,
        source_lines=source_lines,
        tag_counts=Counter(element.tag for element in root.iter()),
    )


def _attach_to_host(attached: Attachment, hosts: dict[str, Host]) -> None:
    name = attached.target
    if name not in hosts:
        raise fault(attached.element, f"no host is named {name!r}; {choices_hint(name, hosts)}")
    field = "speed_profile" if attached.kind == "SPEED" else "state_profile"
    if getattr(hosts[name], field):
        raise fault(attached.element, f"host {name!r} has such a profile already; keep one")
    if attached.kind == "HOST_AVAIL" and attached.profile.random_text:
        raise fault(attached.element, "a random state profile is not supported; use --failures")
    setattr(hosts[name], field, attached.profile)
