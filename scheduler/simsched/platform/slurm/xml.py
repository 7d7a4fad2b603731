"""A Slurm cluster as a SimGrid platform."""

from pathlib import Path

from lxml import etree

from simsched.files.xmlfile import Element
from simsched.platform.node_list import add_host, new_cluster
from simsched.platform.slurm.config import SlurmConfig
from simsched.platform.slurm.settings import settings_of

WEIGHT = "slurm_weight"  # the property by which the workers are ordered


def platform_of_config(config: SlurmConfig, path: Path) -> Element:
    root, zone = new_cluster(path)
    partitions: dict[str, dict[str, None]] = {}
    for name, partition in config.partitions.items():
        for member in partition.nodes:
            partitions.setdefault(member, {})[name] = None
    settings = settings_of(config, ())
    counts_memory = "consumable" in settings.stated and settings.counts_memory
    unstated_memory = "1MiB" if counts_memory else ""  # RealMemory is 1 by default
    for node in config.nodes.values():
        properties = {
            "memory": f"{node.memory / 2**20:.0f}MiB" if node.memory else unstated_memory,
            "gpus": str(node.gpus or ""),
            "gpu_model": node.gpu_model,
            "queues": ",".join(partitions.get(node.name, ())),
            WEIGHT: str(node.weight),
        }
        add_host(zone, node.name, node.cpus, {k: value for k, value in properties.items() if value})
    return root


def as_text(root: Element) -> str:
    etree.indent(root)
    doctype = '<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
    return f'<?xml version="1.0"?>\n{doctype}\n{etree.tostring(root, encoding="unicode")}\n'
