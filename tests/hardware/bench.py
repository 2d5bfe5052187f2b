"""Runs gpudoctor and the faulty programs on the machine as it is, and keeps every report and log, redacted."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from gpudoctor_probes.redact import redact, this_machine
from tests.lab.doctor import COMMAND, REPOSITORY

PROGRAMS = Path(__file__).with_name("programs")
SECONDS = 460  # for the whole suite, so that it ends within eight minutes whatever happens


class Bench:
    def __init__(self, python, results, scratch, environ):
        self.python, self.results, self.environ = python, results, environ
        self.scratch = shutil.copytree(PROGRAMS, scratch / "programs")
        self._deadline = time.monotonic() + SECONDS
        results.mkdir(parents=True, exist_ok=True)

    def execute(self, *argv, env=None):
        left = self._deadline - time.monotonic()
        if left <= 0:
            pytest.fail(f"the suite has used its {SECONDS} seconds", pytrace=False)
        argv, environ = list(map(str, argv)), self.environ | (env or {})
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, cwd=self.scratch, env=environ, text=True, errors="replace", **pipes) as process:
            try:
                output, _ = process.communicate(timeout=left)
            finally:
                process.terminate()  # if it still runs: gpudoctor then ends what it has started
        return process.returncode, output

    def report(self, name, command, *arguments, env=None):
        """It is saved before anything is asserted, so that a wrong answer comes home too."""
        file = self.results / f"{name}.json"
        file.unlink(missing_ok=True)
        status, output = self.execute(*COMMAND, command, "--json", "-o", file, *arguments, env=env)
        if not file.exists():
            self.keep(f"{name}.txt", output)
            pytest.fail(f"gpudoctor {command} ended with {status} and no report:\n{output[-2000:]}", pytrace=False)
        return json.loads(file.read_text()), output.replace(file.read_text(), "")

    def examine(self, name, command, *arguments):
        return self.report(name, command, *arguments, "--python", self.python)[0]

    def fault(self, name, *arguments, options=(), env=None):
        """The reports of `run` on the program, and of `explain` on what it printed."""
        ran, printed = self.report(f"{name}.run", "run", *options, "--", self.python, f"{name}.py", *arguments, env=env)
        own = "".join(line for line in printed.splitlines(keepends=True) if not line.startswith("gpudoctor: "))
        return ran, self.report(f"{name}.explain", "explain", self.keep(f"{name}.log", own))[0]

    def keep(self, name, text):
        (self.results / name).write_text(redact(text, this_machine()))
        return self.results / name


def python_to_examine():
    named = os.environ.get("GPUDOCTOR_TEST_PYTHON") or "python3"
    found = shutil.which(named) or shutil.which("python", path=os.path.join(named, "bin"))
    if not found:
        pytest.fail(f"{named} is no Python: name one in GPUDOCTOR_TEST_PYTHON", pytrace=False)
    return os.path.abspath(found)


def results_folder():
    return Path(os.environ.get("GPUDOCTOR_TEST_RESULTS") or REPOSITORY / "hardware-results").resolve()
