"""Builds Viceroy's jars and puts them in the package."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JarsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        checkout = Path(self.root).parent
        jars = Path(self.root, "src", "viceroy", "_jars")
        # A source distribution already holds the jars.
        if Path(self.root, "PKG-INFO").exists():
            return
        command = checkout / "bin" / "viceroy"
        if not command.exists():
            raise RuntimeError("the package is built from a whole checkout of Viceroy, as it needs the Java sources")
        # The command builds its jars if they are out of date, and says so if the JDK or Maven is missing.
        subprocess.run(["bash", command, "--version"], stdin=subprocess.DEVNULL, check=True)
        builds = checkout / "target" / "launch" / "cli"
        shutil.rmtree(jars, ignore_errors=True)
        shutil.copytree(builds / (builds / "current").read_text().strip() / "lib", jars)
        shutil.copy(checkout / "LICENSE", jars / "LICENSE-viceroy")
