"""launch.py SIDE XCLBIN ELEMENTS LAUNCHES

The work of benches/launch.rs in Python. SIDE is `load`, `xrt.load` or `pyxrt`. Plain pyxrt has its
arguments set only once. A binary with insts.bin beside it is for an NPU. It prints the microseconds
that it took.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyxrt
import xclmatch.xrt

side, path, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
instructions = Path(path).with_name("insts.bin")
ones = np.ones(count, np.int32)
TO_DEVICE = pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE


def with_launcher():
    load = xclmatch.load if side == "load" else xclmatch.xrt.load
    vadd = load("MLIR_AIE" if instructions.exists() else "vadd", path)[0].launcher()
    names = ("bo0", "bo2") if instructions.exists() else ("in1", "out")
    numbers, out = (vadd.zeroed(name, count, np.int32) for name in names)
    arguments = (numbers, numbers, out) if instructions.exists() else (numbers, numbers, out, count)

    def trip(launches):
        numbers.write(ones)
        for _ in range(launches):
            vadd.run(*arguments)
        assert out.read_only.array[-1] == 2

    return trip


def with_pyxrt():
    device, binary = pyxrt.device(0), pyxrt.xclbin(path)
    device.register_xclbin(binary)
    context = pyxrt.hw_context(device, binary.get_uuid())
    if instructions.exists():
        kernel = pyxrt.kernel(context, "MLIR_AIE")
        words = np.fromfile(instructions, np.uint32)
        stream = pyxrt.bo(device, words.nbytes, pyxrt.bo.cacheable, kernel.group_id(1))
        stream.write(words, 0)
        stream.sync(TO_DEVICE)
        numbers, out = (
            pyxrt.bo(device, ones.nbytes, pyxrt.bo.host_only, kernel.group_id(3)) for _ in "ab"
        )
        arguments = (3, stream, words.size, numbers, numbers, out)
    else:
        kernel = pyxrt.kernel(context, "vadd")
        numbers, out = (
            pyxrt.bo(device, ones.nbytes, pyxrt.bo.normal, kernel.group_id(0)) for _ in "ab"
        )
        arguments = (numbers, numbers, out, count)
    run = pyxrt.run(kernel)
    for index, argument in enumerate(arguments):
        run.set_arg(index, argument)

    def trip(launches, _keep=arguments):
        numbers.write(ones, 0)
        numbers.sync(TO_DEVICE)
        for _ in range(launches):
            run.start()
            run.wait()
        out.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
        assert np.frombuffer(out.map(), np.int32)[-1] == 2

    return trip


trip = with_pyxrt() if side == "pyxrt" else with_launcher()
trip(1)
start = time.perf_counter_ns()
trip(int(sys.argv[4]))
print((time.perf_counter_ns() - start) // 1000)
