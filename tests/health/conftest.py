import itertools

import pytest

from tests.lab import simulated_driver, trees
from tests.lab.doctor import doctor
from tests.platforms.machines import SITE


@pytest.fixture
def examine(bare_python, tmp_path):
    """A command on a node with the simulated driver. `bus` is how many cards its bus has; `node` shapes the rest."""
    numbers = itertools.count()

    def run(*arguments, gpus=1, bus=None, node=None, env=None, lab=None, python=bare_python, json=True, **scenario):
        tree = trees.node(tmp_path / f"node{next(numbers)}", bus or gpus, **(node or {}))
        variables = simulated_driver.variables(gpus=gpus, **scenario) | {"PYTHONPATH": SITE} | (env or {})
        command = arguments if arguments[:1] == ("repro",) else ("check", *arguments)
        lab = {"tree": tree, "uptime": trees.UPTIME} | (lab or {})
        return doctor(*command, *["--json"] * json, "--python", python, env=variables, **lab)

    return run
