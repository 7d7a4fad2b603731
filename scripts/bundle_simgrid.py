"""A build hook: with SIMSCHED_BUNDLE set to a built SimGrid, the wheel has that folder inside."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLACE_IN_WHEEL = "simsched/engine/build/bundled-simgrid"


class BundleSimGrid(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if folder := os.environ.get("SIMSCHED_BUNDLE"):
            build_data["force_include"][folder] = PLACE_IN_WHEEL
            build_data["pure_python"] = False
            build_data["infer_tag"] = True
