"""`repro` on real frameworks, with faults injected from outside."""

import subprocess

import pytest

from tests.lab import downloads, simulated_driver
from tests.lab.doctor import advice, doctor, environment

FRAMEWORKS = ("torch", "paddle", "mxnet")
SEARCH_FAILS = {"op": "conv", "effect": "raise", "only": "autotune", "message": "CUDNN_STATUS_INTERNAL_ERROR"}


@pytest.fixture
def on_cpu(plain_host):
    def run(framework, *arguments, env=None, **lab):
        python = downloads.get(f"{framework}-cpu")
        return doctor(
            "repro", *arguments, "--json", "--python", python, "--device", "cpu", env=env, tree=plain_host, **lab
        )

    return run


@pytest.fixture
def on_gpus(gpu_host):
    def run(framework, *arguments, driver=None, gpus=2, **lab):
        python, env = (
            downloads.get(f"{framework}-cpu"),
            simulated_driver.variables(gpus=gpus, compute=86, **driver or {}),
        )
        return doctor("repro", *arguments, "--json", "--python", python, env=env, tree=gpu_host, gpus=gpus, **lab)

    return run


def standings(result):
    return [remedy["standing"] for finding in result.all_findings for remedy in finding["remedies"]]


def run_script(framework, script, **lab):
    python = downloads.get(f"{framework}-cpu") / "bin" / "python"
    return subprocess.run([python, script], env=environment(**lab), capture_output=True, text=True, cwd=script.parent)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_topk_passes_on_the_cpu_and_the_missing_gpu_has_no_bearing(on_cpu, framework, tmp_path):
    result = on_cpu(framework, "topk", "--script", tmp_path / "case.py")
    assert (result.status, result.causes("error", "warning")) == (0, [])
    assert result.statuses(framework, "cpu") == {"topk": "passed"}
    steps = run_script(framework, tmp_path / "case.py").stdout.replace("step: ", "").split()
    assert steps == ["shape", "slice", "top-k", "floor-divide", "mod", "passed"]


@pytest.mark.heavy
@pytest.mark.parametrize("build", ["paddle-gpu-2.3", "paddle-gpu-2.6", "torch-1.12"])
def test_old_builds_pass_on_the_cpu(build, plain_host, tmp_path):
    # Paddle 2.3 calls a function that glibc no longer has.
    (tmp_path / "shim.c").write_text("#include <dlfcn.h>\nvoid *_dl_sym(void *h, char *n) { return dlsym(h, n); }")
    (tmp_path / "shim.map").write_text("GLIBC_PRIVATE { global: _dl_sym; };")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", "shim.so", "shim.c", "-Wl,--version-script=shim.map"], cwd=tmp_path, check=True
    )
    options = {"env": {"LD_PRELOAD": tmp_path / "shim.so"}, "tree": plain_host}
    assert doctor("repro", "topk", "--device", "cpu", "--python", downloads.get(build), **options).status == 0
    kernels = doctor("check", "--full", "--json", "--python", downloads.get(build), **options).report["kernels"]
    lacking = dict.fromkeys(("half", "attention", "compile"), "skipped")
    assert {it["name"]: it["status"] for it in kernels if it["status"] != "passed"} == lacking


@pytest.mark.parametrize(
    ("framework", "op", "effect", "step", "status"),
    [
        ("paddle", "floordiv", "wrong", "floor-divide", "failed"),
        ("torch", "mod", "segfault", "mod", "crashed"),
        ("mxnet", "floordiv", "sticky", "floor-divide", "failed"),
    ],
)
def test_the_failing_step_is_named_and_its_script_fails_alike(on_cpu, tmp_path, framework, op, effect, step, status):
    faults = [{"op": op, "effect": effect}]
    result = on_cpu(framework, "topk", "--script", tmp_path / "bug.py", faults=faults)
    kernel = result.kernels(framework, "cpu")["topk"]
    assert (kernel["status"], kernel["step"], result.causes()) == (status, step, ["framework-bug"])
    assert "verified" not in standings(result)
    done, source = run_script(framework, tmp_path / "bug.py", faults=faults), (tmp_path / "bug.py").read_text()
    assert done.returncode and done.stdout.splitlines()[-1] == f"step: {step}"
    assert status == "crashed" or kernel["reason"] in done.stderr
    assert "gpudoctor" not in source and len(source.splitlines()) < 110


@pytest.mark.parametrize(("framework", "device"), [("torch", "cpu"), ("mxnet", "gpu")])
def test_a_convolution_that_fails_only_under_the_search_gets_a_verified_remedy(on_cpu, on_gpus, framework, device):
    run = on_cpu if device == "cpu" else on_gpus
    result = run(framework, "autotune-select", faults=[SEARCH_FAILS | {"device": device}])
    assert (result.causes(), result.first["confidence"]) == (["autotune"], "reproduced")
    remedy = result.first["remedies"][0]
    assert remedy["standing"] == "verified" and "Measured here" in remedy["cost"]
    assert ("cudnn.benchmark = False" if framework == "torch" else "MXNET_CUDNN_AUTOTUNE_DEFAULT=0") in advice(
        result.first
    )


def test_a_preloaded_library_is_found_by_trial(on_cpu):
    faults = [{"op": "matmul", "effect": "wrong", "only": "preload"}]
    result = on_cpu("mxnet", "matmul", faults=faults, env={"LD_PRELOAD": "libm.so.6"})
    assert result.causes() == ["library-conflict"]
    assert result.first["remedies"][0].items() >= {"command": "unset LD_PRELOAD", "standing": "verified"}.items()


def test_a_fault_that_nothing_cures_verifies_nothing(on_cpu):
    result = on_cpu("mxnet", "autotune", faults=[{"op": "conv", "effect": "wrong"}])
    tried = [trial["change"] for trial in result.report["snapshot"]["trials"]]
    assert tried == ["none", "autotune-off", "workspace-limit", "tf32-off", "cudnn-off"]
    assert result.causes() == ["framework-bug"] and "verified" not in standings(result)


@pytest.mark.parametrize("pattern", ["10", "1110", "111000000"])
def test_a_fault_that_comes_and_goes_verifies_nothing(on_cpu, tmp_path, pattern):
    fault = {"op": "conv", "effect": "raise", "only": pattern, "counter": tmp_path / "counter"}
    result = on_cpu("mxnet", "autotune", faults=[fault])
    assert result.causes() == ["framework-bug"] and "verified" not in standings(result)
    assert "flaky" in result.report["experiments"][-1]


def test_another_gpu_is_the_control(on_gpus):
    result = on_gpus(
        "mxnet", "matmul", "--device", "gpu:1", faults=[{"op": "matmul", "effect": "wrong", "device": "gpu:1"}]
    )
    assert result.statuses("mxnet", "gpu:0") == result.statuses("mxnet", "cpu") == {"matmul": "passed"}
    assert "points to this card" in result.report["experiments"][0]


def test_another_framework_is_the_control_only_for_a_failure(gpu_host):
    both = {"PYTHONPATH": f"{environment(gpus=1)['PYTHONPATH']}:{downloads.site_packages('torch-cpu')}"}
    options = {"env": simulated_driver.variables(compute=86) | both, "tree": gpu_host, "gpus": 1}
    arguments = ("repro", "mod", "--json", "--framework", "mxnet", "--python", downloads.get("mxnet-cpu"))
    healthy = doctor(*arguments, **options)
    assert (healthy.status, healthy.kernels("torch", "cpu")) == (0, {})
    result = doctor(
        *arguments, faults=[{"op": "mod", "effect": "wrong", "device": "gpu", "framework": "mxnet"}], **options
    )
    assert result.statuses("torch", "gpu:0") == {"mod": "passed"}
    assert "points to this build" in result.report["experiments"][0]


def test_a_gpu_with_someones_job_is_spared(on_gpus):
    busy = {"driver": {"gpu0": {"processes": 1}}}
    spared = on_gpus("mxnet", "memory", "--mebibytes", 8, **busy)
    assert [spared.statuses("mxnet", f"gpu:{n}")["memory"] for n in (0, 1)] == ["skipped", "passed"]
    assert on_gpus("mxnet", "peer", **busy).status == 3
    assert on_gpus("mxnet", "peer", "--force", **busy).status == 0
    crash = on_gpus("mxnet", "mod", faults=[{"op": "mod", "effect": "segfault", "device": "gpu:0"}], **busy)
    assert "--force" in crash.report["snapshot"]["trials"][0]["skipped"]


def test_a_gpu_that_does_not_exist(on_gpus):
    result = on_gpus("mxnet", "mod", "--device", "gpu:5")
    assert result.status == 3 and "There is no gpu:5" in result.report["summary"]


def test_an_operation_that_the_framework_lacks_is_skipped(on_cpu):
    result = on_cpu("mxnet", "fft")
    assert (result.status, result.statuses("mxnet", "cpu")) == (3, {"fft": "skipped"})


@pytest.mark.parametrize(
    ("arguments", "cause", "arithmetic"),
    [
        (("conv", "--shape", "1x3x3x2", "--kernel", "3"), "shape-mismatch", "(2 + 0 padding - 3) // 1 + 1 = 0"),
        (("conv", "--shape", "0,3,8,8"), "shape-mismatch", "dimension of size 0"),
        (("topk", "--shape", "1x2x3x3", "--k", "10"), "index-out-of-range", "k=10 is more than the 9 elements"),
    ],
)
def test_an_invalid_case_is_the_programs_fault(bare_python, plain_host, arguments, cause, arithmetic):
    result = doctor("repro", *arguments, "--json", "--python", bare_python, tree=plain_host)
    assert (result.status, result.causes()) == (1, [cause]) and arithmetic in result.first["evidence"][0]["text"]
    assert "installation is not at fault" in result.first["explanation"] and "install" not in advice(result.first)


@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_same_padding_with_an_even_kernel_is_noted(on_cpu, framework):
    result = on_cpu(framework, "conv", "--shape", "2x5x9x8", "--kernel", "2", "--padding", "same", "--channels", "7")
    note = next(finding for finding in result.all_findings if finding["cause"] == "shape-mismatch")
    assert (result.status, note["severity"]) == (0, "info")
    assert "top 0, bottom 1, left 0, right 1" in note["evidence"][0]["text"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("topc",), "did you mean topk?"),
        (("conv", "--shape", "big"), "1x3x224x224"),
        (("conv", "--stride", "0"), "from 1"),
        (("conv", "--dtype", "int4"), "float16"),
        (("mod", "--k", "3"), "does not apply"),
        (("mod", "--device", "tpu"), "gpu:N"),
        (("mod", "--framework", "torhc"), "did you mean torch?"),
    ],
)
def test_wrong_usage(arguments, words):
    doctor("repro", *arguments).assert_refused(words)


def test_list():
    assert {"conv-transpose", "masked-select", "peer", "ptx"} <= set(doctor("repro", "--list").out.split())


def test_asymmetric_padding_that_fails_is_an_error(on_cpu):
    fault = {"op": "conv", "effect": "raise", "message": "CUDNN_STATUS_BAD_PARAM"}
    result = on_cpu("torch", "conv", "--kernel", "2", "--padding", "same", faults=[fault])
    assert result.first["rule"] == "asymmetric-case-fails" and "top 0, bottom 1" in result.first["evidence"][0]["text"]
