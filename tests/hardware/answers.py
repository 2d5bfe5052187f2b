"""The right answer for each report that the suite saves. The suite and the replay both judge by this."""

from typing import NamedTuple

from tests.lab.doctor import advice, flattened


class Fault(NamedTuple):
    cause: str
    fix: str  # words of its first remedy


FAULTS = {
    "out_of_memory": Fault("out-of-memory", "batch"),
    "memory_held": Fault("out-of-memory", "nvidia-smi"),
    "label_out_of_range": Fault("index-out-of-range", "label"),
    "illegal_address": Fault("index-out-of-range", "CUDA_LAUNCH_BLOCKING"),
    "small_convolution": Fault("shape-mismatch", "input"),
    "fork_after_cuda": Fault("fork-after-init", "spawn"),
    "hidden_gpus": Fault("device-hidden", "CUDA_VISIBLE_DEVICES"),
    "other_architecture": Fault("arch-unsupported", "TORCH_CUDA_ARCH_LIST"),
}


def judge(name, report):
    """`name` is the file's, without `.json`."""
    subject, _, command = name.partition(".")
    assert not any("gpudoctor itself" in text for text in report["untested"]), report["untested"]
    if subject in FAULTS:
        assert (report["verdict"], report["findings"][0]["cause"]) == ("problem", FAULTS[subject].cause), report[
            "summary"
        ]
        first = report["findings"][0]
        # A log alone may leave open which of several remedies comes first.
        assert FAULTS[subject].fix in advice(first if command == "explain" else {"remedies": first["remedies"][:1]})
    elif subject == "autotune" and command == "run":
        first = report["findings"][0]
        assert (first["cause"], first["remedies"][0]["standing"]) == ("autotune", "verified"), report["summary"]
    elif subject == "autotune":
        # The message has several causes, and only a trial tells them apart.
        assert "autotune" in [finding["cause"] for finding in flattened(report["findings"])], report["summary"]
    elif subject == "busy":  # the kernels may fit into what is left
        assert report["verdict"] == "ok" or "busy" in [gpu["state"] for gpu in report["gpus"]], report["summary"]
        assert report["verdict"] != "problem", report["summary"]
    elif subject == "repro":  # a framework or a machine may lack the operation
        assert report["verdict"] != "problem" and report["kernels"], report["summary"]
    else:
        assert report["verdict"] == "ok", report["summary"]
