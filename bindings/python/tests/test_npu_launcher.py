"""The launcher on a virtual NPU, through real pyxrt."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import xclmatch
import xclmatch.xrt

NPU = "0000:c5:00.1"
ALL = [f"add{size}" for size in range(1, 9)]


def load(design, **options):
    return xclmatch.xrt.load("MLIR_AIE", "model", design=design, **options)


def operands():
    return np.arange(8, dtype=np.int32), np.full(8, 10, np.int32), np.zeros(8, np.int32)


def open_contexts(host):
    created = [words for words in host.journal("context") if words[1] == "created"]
    return len(created) - len(host.journal("end-context"))


def test_the_caller_passes_only_data(host):
    a, b, out = operands()
    with load("add8") as (npu,):
        add = npu.launcher()
        add.run(a, b, out)
        assert out.tolist() == list(range(10, 18))
        add.run(bo2=a, bo0=a, bo1=a)
        assert a.tolist() == list(range(0, 16, 2))
        halves = np.linspace(-4, 4, 16).astype(ml_dtypes.bfloat16)
        copy = add.zeroed("bo2", (4, 4), ml_dtypes.bfloat16)
        add.run(halves, np.zeros_like(halves), copy)
        assert (copy.array.ravel() == halves).all()
    assert open_contexts(host) == 0


def test_each_usual_mistake_is_refused(host):
    a, b, out = operands()
    frozen = np.broadcast_to(out, 8)
    with load("add8") as (npu,):
        add = npu.launcher()
        mistakes = [
            ((a[:7], b, out), ["`void* bo0`", "28 bytes", "reads 32 bytes"]),
            ((a, b, add.zeroed("bo2", 8, np.int16)), ["16 bytes", "writes 32 bytes"]),
            ((a, b), ["`void* bo2`", "got none"]),
            ((a, b, frozen), ["`void* bo2`", "read-only", "a writable array"]),
            ((a, b, add.buffer("bo2", out).read_only), ["read-only"]),
            ((3, a, 8, a, b, out), ["takes 5 arguments", "pass only the data"]),
            ((3, a, b, out), ["`void* bo0`", "got an integer"]),
        ]
        for args, phrases in mistakes:
            with host.refusing(*phrases):
                add.run(*args)
    with host.refusing("are for npu4", kind=xclmatch.InputError):
        xclmatch.xrt.load("MLIR_AIE", "designs", design="gemm")[0].launcher()
    with host.refusing("9 designs", "`design=`", kind=xclmatch.NoFitError):
        xclmatch.xrt.load("MLIR_AIE", "model")


def test_instructions_come_from_a_path_or_from_memory(host):
    stream = Path("model/add4/insts.bin")
    elf = Path("streams/add4.elf")
    choices = [
        stream,
        str(elf),
        stream.read_bytes(),
        elf.read_bytes(),
        np.fromfile(stream, np.uint32),
    ]
    with load("add8") as (npu,):
        for instructions in choices:
            a, b, out = operands()
            add = npu.launcher(instructions=instructions)
            add.run(a, b, out)
            assert out.tolist() == [10, 11, 12, 13, 0, 0, 0, 0]
            with host.refusing("reads 16 bytes"):
                add.run(a[:3], b, out)
        faults = [
            (Path("model/strix/insts.bin").read_bytes(), "are for npu4"),
            (stream.read_bytes()[:-8], "cut short"),
            (b"notes", "holds no instructions"),
        ]
        for instructions, cause in faults:
            with host.refusing(cause, kind=xclmatch.InputError):
                npu.launcher(instructions=instructions)
        with host.refusing("got a list"):
            npu.launcher(instructions=[1, 2])


def test_a_model_has_more_designs_than_its_npu_has_contexts(host):
    with load(ALL) as (npu,):
        assert npu.designs == ALL and npu.design("add2").path == Path("model/add2/final.xclbin")
        launchers = [npu.launcher(design=name) for name in ALL]
        ones = launchers[0].buffer("bo0", np.ones(8, np.int32))
        counts = launchers[0].zeroed("bo1", 8, np.int32)
        for launcher in launchers * 2:
            run = launcher.start(ones, counts, counts)
        run.wait()
        assert counts.read().tolist() == list(range(16, 0, -2))

        def total(size):
            out = np.zeros(8, np.int32)
            launchers[size - 1].run(ones, ones, out)
            return out.sum()

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(total, [*range(1, 9)] * 5)) == [*range(2, 18, 2)] * 5
        assert open_contexts(host) == 6
        for use in (npu.launcher, lambda: npu.kernel):
            with host.refusing("has 8 designs", "`design=`"):
                use()
    assert open_contexts(host) == 0
    with host.refusing("model/strix/final.xclbin", kind=xclmatch.NoFitError):
        load(["add1", "strix"])


def test_a_process_does_not_wait_for_the_contexts_that_it_holds(host):
    with load(ALL[:6]) as (npu,):
        for name in npu.designs:
            assert (
                npu.design(name).context.get_xclbin_uuid().to_string()
                == npu.design(name).binary.uuid
            )
        with host.refusing("this process itself holds 6 contexts", kind=xclmatch.BusyError):
            load("add7", wait=float("inf"))


def test_ctrl_c_ends_a_wait(host):
    a, b, out = operands()
    with load("add8") as (npu,):
        add = npu.launcher()
        with host.steering(NPU, "hold"):
            host.interrupt(lambda: add.run(a, b, out))
            run = add.start(a, b, out)
            host.interrupt(run.wait)
        run.wait()
        assert out[7] == 17
    host.wait_until(lambda: open_contexts(host) == 0)


def test_a_program_can_end_while_its_kernel_runs(host):
    program = """
import numpy, xclmatch.xrt
a = numpy.ones(8, numpy.int32)
xclmatch.xrt.load("MLIR_AIE", "model", design="add8")[0].launcher().start(a, a, a)
"""
    with host.steering(NPU, "hold"):
        subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_the_example_runs(host):
    runpy.run_path(Path(__file__).parents[3] / "examples" / "python" / "npu.py")
    assert len(host.journal("execute")) == 2


@pytest.fixture
def generated(tmp_path):
    def generate(*binaries):
        command = [sys.executable, "-m", "xclmatch", "generate", "host", "--language", "python"]
        file = tmp_path / "kernels.py"
        file.write_bytes(subprocess.check_output([*command, *binaries]))
        return runpy.run_path(file)

    return generate


def test_a_wrapper_loads_its_designs_and_refuses_stale_ones(host, generated):
    kernels = generated("model/add2", "model/add8")
    a, b, out = operands()
    with kernels["load"]("model") as (npu,):
        kernels["add2"](npu).run(bo0=a, bo1=b, bo2=out)
        assert out.tolist()[:3] == [10, 11, 0] and kernels["add8"].bo2_bytes == 32
    stale = generated("model/add2")
    with stale["load"]("model/add3") as (npu,), host.refusing(
        "[12, 12, 12] bytes", "generate host"
    ):
        stale["MLIR_AIE"](npu)


def test_a_wrapper_asks_for_its_own_signature(host, generated):
    kernels = generated("launch/mailbox.xclbin")
    a, b, out = operands()
    with kernels["load"]("launch/kernels.xclbin") as (card,):
        kernels["vadd"](card).start(in1=a, in2=b, out=out, size=8).wait()
    assert out[7] == 17
    with host.refusing("the host expects `int* in1`", kind=xclmatch.NoFitError):
        kernels["load"]("launch/stale.xclbin")
