"""The commands' times beside torch's collect_env, a bare import and the peers: python -m benchmarks.speed [ROUNDS]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import interleaved, within
from tests.lab import downloads, simulated_driver
from tests.lab.doctor import COMMAND, environment
from tests.logs.samples import OLD_CUDA_NEW_GPU

# env-doctor is left out, because it goes online as it is imported.
PEERS = {"cuda-doctor": (), "gpu-doctor": ("--check",), "mlenvdoctor": ("doctor",)}
INSTALLS = {
    "Paddle": "paddle-cpu",
    "Paddle for CUDA": "paddle-gpu-2.6",
    "MXNet": "mxnet-cpu",
    "torch for CUDA": "torch-cuda",
}
OWN_PEAK = "import atexit, os, resource, runpy; atexit.register(lambda: open(os.environ['PEAK'], 'w').write(str(resource.getrusage(0).ru_maxrss))); runpy.run_module('gpudoctor')"  # noqa: E501


def main(rounds: int, scratch: Path) -> bool:
    torch = downloads.RECIPES["torch-cpu"]
    peers = ("cuda-doctor==0.2.0", "gpu-doctor==1.0.0", "mlenvdoctor==0.1.6")
    downloads.RECIPES["torch-and-peers"] = downloads.Venv(torch.pythons, (*torch.packages, *peers), torch.index)
    folder = downloads.build("torch-and-peers") / "bin"
    plain = environment({"HOME": scratch, "PEAK": scratch / "peak"})
    plain.pop("PYTHONDONTWRITEBYTECODE", None)
    three = plain | {"PYTHONPATH": ":".join(str(downloads.site_packages(f"{it}-cpu")) for it in ("mxnet", "paddle"))}
    (scratch / "log").write_text(OLD_CUDA_NEW_GPU)
    check, python = (*COMMAND, "check", "--python", folder / "python"), folder / "python"
    eight = plain | environment(simulated_driver.variables(gpus=8), gpus=8, imports=scratch / "imports")
    commands = {
        "collect_env": ((python, "-m", "torch.utils.collect_env"), plain),
        **{f"import {name}": ((python, "-c", f"import {name}"), three) for name in ("paddle", "mxnet")},
        "import torch": ((python, "-c", "import torch"), plain),
        **{name: ((folder / name, *arguments), plain) for name, arguments in PEERS.items()},
        "check": ((sys.executable, "-c", OWN_PEAK, *check[3:]), plain),
        "check --quick": ((*check, "--quick"), plain),
        "explain": ((*COMMAND, "explain", scratch / "log"), plain),
        "advise": ((*COMMAND, "advise", "--fact=gpu=5090", "--fact=driver=580", "--fact=torch=2.5.1+cu124"), plain),
        **{f"check, {name}": ((*check[:-1], downloads.get(recipe)), plain) for name, recipe in INSTALLS.items()},
        "collect_env, CUDA build": (
            (downloads.get("torch-cuda") / "bin/python", "-m", "torch.utils.collect_env"),
            plain,
        ),
        "check, three frameworks": (check, three),
        "check, 8 GPUs": (check, eight),
    }
    seconds = {name: cost.seconds for name, cost in interleaved(commands, rounds).items()}
    print("\n".join(f"{name:<44}{figure:8.2f} s" for name, figure in seconds.items()), end="\n\n")
    imports = sum(seconds[f"import {name}"] for name in ("torch", "paddle", "mxnet"))
    print(f"{'check':<44}{seconds['check'] / seconds['import torch']:8.2f} x import torch")
    limits = {"check": 1.0, "check --quick": 0.25, "explain": 0.25, "advise": 0.25}
    limits |= {f"check, {name}": 1.0 for name in INSTALLS if not name.startswith("torch")}
    met = [
        within(name, seconds[name] / seconds["collect_env"], limit, "x collect_env") for name, limit in limits.items()
    ]
    cuda = seconds["check, torch for CUDA"] / seconds["collect_env, CUDA build"]
    met.append(within("check, torch for CUDA", cuda, 1.0, "x its collect_env"))
    met.append(within("check, three frameworks", seconds["check, three frameworks"] / imports, 1.2, "x their imports"))
    met.append(within("check, 8 GPUs", len((scratch / "imports").read_text().split()) / (rounds + 1), 1, "imports"))
    met.append(within("the command line's own process", int((scratch / "peak").read_text()) / 1024, 100, "MiB"))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 7, Path(temporary)))
