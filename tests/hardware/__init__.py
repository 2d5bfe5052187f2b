"""The hardware suite, `pytest -m gpu`: real faults on a real GPU. docs/hardware.md says how to run it."""
