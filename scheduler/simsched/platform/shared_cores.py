"""Running tasks that take a fraction of a core."""

from dataclasses import replace

from lxml import etree

from simsched.base.errors import InputError
from simsched.platform.model import Platform
from simsched.platform.normalise import PROLOGUE


def with_split_cores(platform: Platform, parts: int) -> Platform:
    """The platform, with `parts` times the cores in SimGrid's copy.

    An exec stands for a task's share of its host, and has the work of one whole core for as long
    as the task lasts. So each exec needs a core to itself; the hosts' queues keep to the real ones.
    """
    root = etree.fromstring(platform.xml, etree.XMLParser(huge_tree=True))
    if (element := next(root.iter("peer", "cabinet"), None)) is not None:
        raise InputError(
            f"{platform.path}: tasks cannot share the core of a <{element.tag}>; "
            "use <host> or <cluster>, or give the tasks whole cores"
        )
    for element in root.iter("host", "cluster"):
        element.set("core", str(min(int(element.get("core", "1")) * parts, 2**31 - 1)))
    return replace(platform, xml=PROLOGUE + etree.tostring(root, encoding="unicode"))
