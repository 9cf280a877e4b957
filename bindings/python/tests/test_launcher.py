"""The launcher on a virtual card, from `xclmatch.load` and from `xclmatch.xrt.load`."""

import gc
import importlib.util
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import xclmatch
import xclmatch.xrt

CARD = "0000:d8:00.1"
KERNELS = "launch/kernels.xclbin"
# Debian 12 has no pyxrt for its XRT.
MODULES = [xclmatch, xclmatch.xrt] if importlib.util.find_spec("pyxrt") else [xclmatch]


@pytest.fixture(params=MODULES, ids=lambda module: module.__name__)
def module(request):
    return request.param


@pytest.fixture
def card(module, host):
    with module.load("vadd", KERNELS) as (card,):
        yield card
    host.wait_until(is_free)


def is_free():
    gc.collect()
    return xclmatch.devices()[-1].state == "ready"


def operands():
    return np.array([1, 2, 3], np.int32), np.array([10, 20, 30], np.int32), np.zeros(3, np.int32)


def frozen(array):
    array.flags.writeable = False
    return array


def test_arrays_hold_the_result_by_position_and_by_name(card):
    vadd = card.launcher()
    a, b, out = operands()
    vadd.run(a, b, out, 3)
    assert (a.tolist(), out.tolist()) == ([1, 2, 3], [11, 22, 33])
    vadd.run(frozen(a), size=np.uint8(2), out=out, in2=a)
    assert out.tolist() == [2, 4, 33]


def test_each_usual_mistake_is_refused(card, host):
    vadd = card.launcher("vadd")
    a, b, out = operands()
    far = card.launcher("vadd_far").buffer("in1", a)
    mistakes = [
        ((3, a, b, out), {}, ["`int* in1`", "got an integer"]),
        ((a, b, out, 3.0), {}, ["`unsigned int size`", "got the float 3.0"]),
        ((a, b, out, np.float32(3)), {}, ["`unsigned int size`", "float32"]),
        ((a, b, out), {}, ["takes 4 arguments", "got 3"]),
        ((a,), {"out": out, "size": 3}, ["`int* in2`", "got nothing"]),
        ((far, b, out, 3), {}, ["`int* in1`", "takes a buffer in DDR[0]", "one in DDR[1]"]),
        ((a.astype(np.float32), b, out, 3), {}, ["32-bit integers", "an array of float32"]),
        ((a, b, out.astype(np.int64), 3), {}, ["`int* out`", "an array of int64"]),
        ((a, b, out, -1), {}, ["-1, which does not fit"]),
        ((a, b, out, 2**200), {}, ["a number of 201 bits"]),
        ((a, b, out, 3), {"size": 3}, ["both by position and by name"]),
        ((a, b, out), {"count": 3}, ["no argument `count`", "in1, in2, out, size"]),
        ((a, b, [0, 0, 0], 3), {}, ["got a list", "numpy.asarray"]),
        ((a.astype(">i4"), b, out, 3), {}, ["another order"]),
        ((a.astype(object), b, out, 3), {}, ["of type object"]),
        ((a[:0], b, out, 3), {}, ["is empty"]),
    ]
    for args, kwargs, phrases in mistakes:
        for launch in (vadd.run, vadd.start):
            with host.refusing(*phrases):
                launch(*args, **kwargs)
    with host.refusing("no kernel `vsub`"):
        card.launcher("vsub")
    with host.refusing("argument 0 of vadd"):
        card.launcher("vadd(float)")
    with host.refusing("none is `mm`", "`design=`"):
        card.launcher(design="mm")
    with host.refusing("a list does not say"):
        vadd.buffer("in1", [1, 2])
    with host.refusing("a buffer of float64"):
        vadd.zeroed("out", 3, float)
    with host.refusing("negative"):
        vadd.zeroed("out", -3, np.int32)


def test_numbers_reach_their_registers(card, host):
    mixed = card.launcher("mixed")
    x = np.ones(1, np.float32)
    mixed.run(x, 2, 0.1, 2**40 + 5, 2**511 + 7, b"abcd")
    key = bytes([7, *[0] * 63])
    mixed.run(x, np.float64(2), np.float64(0.1), np.int64(5), key, np.uint32(0x64636261))
    # The journal has the first word of each argument.
    words = [struct.pack("f", 2), struct.pack("d", 0.1), struct.pack("I", 5), key, b"abcd"]
    expected = [str(struct.unpack_from("I", word)[0]) for word in words]
    assert [run[1:] for run in host.journal("registers")] == [expected] * 2
    with host.refusing("`pair_t pair`", "a numpy scalar"):
        mixed.run(x, 2, 0.5, 1, 1, 1)
    with host.refusing("`float gain`", "1e300"):
        mixed.run(x, 1e300, 0.5, 1, 1, b"abcd")


def test_strided_and_repeated_arrays_are_right(card):
    vadd = card.launcher()
    grid = np.arange(6, dtype=np.int32).reshape(2, 3)
    out = np.full((2, 6), -1, np.int32)
    vadd.run(grid.T, grid[::-1, ::-1], out[:, ::2], 6)
    assert out.tolist() == [[5, -1, 7, -1, 4, -1], [6, -1, 3, -1, 5, -1]]
    a, b, _ = operands()
    vadd.run(a, np.broadcast_to(np.int32(5), 3), a, 3)
    assert a.tolist() == [6, 7, 8]
    vadd.run(b[:2], b[:2], b[1:], 2)
    assert b.tolist() == [10, 20, 40]


def test_a_read_only_array_that_is_written_is_an_error(card):
    a, b, out = operands()
    with pytest.raises(xclmatch.UsageError, match=r"`int\* out` of vadd got a read-only array"):
        card.launcher().run(a, b, frozen(out), 3)
    assert out.tolist() == [0, 0, 0]


def test_bfloat16_goes_in_and_comes_out(card):
    vadd = card.launcher("vadd_raw")
    numbers = np.array([1.5, -2, 3, 0.25], ml_dtypes.bfloat16)
    out = np.zeros_like(numbers)
    zeros = vadd.zeroed("in2", (2, 2), ml_dtypes.bfloat16)
    vadd.run(numbers, zeros, out, 2)
    vadd.run(vadd.buffer("in1", numbers), np.zeros_like(out), zeros, 2)
    assert out.tolist() == zeros.array.ravel().tolist() == [1.5, -2, 3, 0.25]


def test_a_buffer_stays_on_the_card_and_its_array_stays_true(card, host):
    vadd = card.launcher()
    a, b = (vadd.buffer("in1", array) for array in operands()[:2])
    out = vadd.zeroed("out", 3, np.int32)
    vadd.run(a, b, out, 3)
    with host.steering(CARD, "fail-transfers", "5"):
        vadd.run(out, b, out, 3)
    assert out.read().tolist() == [21, 42, 63]

    numbers, sums = a.array, np.asarray(out)
    assert np.shares_memory(numbers, a.array)
    for first in (100, 200):
        numbers[0] = first
        vadd.run(a, b, out, 3)
        assert sums.tolist() == [first + 10, 22, 33]
    numbers[1] = 5
    del numbers
    vadd.start(a, b, out, 3)
    vadd.start(out, out, out, 3).wait()
    assert sums.tolist() == [420, 50, 66]

    a.write([7, 8, 9])
    assert a.read_only.array.tolist() == [7, 8, 9] and not a.read_only.array.flags.writeable
    with host.refusing("got an array of int64"):
        a.write(np.arange(3))


def test_started_runs_pass_arrays_on_and_leave_inputs_alone(card, host):
    vadd = card.launcher()
    a, b, out = operands()
    last = np.zeros(3, np.int32)
    vadd.start(a, b, out, 3)
    vadd.run(out, b, last, 3)
    assert last.tolist() == [21, 42, 63]
    with host.steering(CARD, "hold"):
        run = vadd.start(a, a, out, 3)
        a[:] = 9
        with pytest.raises(xclmatch.DeviceError, match="has not ended within 0.01 s"):
            run.wait(0.01)
        assert run.duration is None
    run.wait()
    assert (a.tolist(), out.tolist()) == ([9, 9, 9], [2, 4, 6]) and run.duration > 0


def test_a_kernel_with_streams_is_not_waited_for_behind_the_callers_back(card, host):
    feed = card.launcher("feed")
    a, b, _ = operands()
    with host.steering(CARD, "hold"):
        runs = [feed.start(a), feed.start(frozen(b)), feed.start(b)]
        with host.refusing("a kernel with streams", kind=xclmatch.BusyError):
            feed.start(a)
    for run in runs:
        run.wait()


def test_a_failed_run_is_an_error_and_so_is_its_result(card, host):
    vadd = card.launcher()
    a, b, out = operands()
    buffer = vadd.buffer("out", out)
    failure = pytest.raises(xclmatch.DeviceError, match="the driver reports an error")
    with host.steering(CARD, "fail-runs", "5"), failure:
        vadd.run(a, b, buffer, 3)
    with host.refusing("has no result", "`write`", kind=xclmatch.DeviceError):
        buffer.read()
    buffer.write(out)
    vadd.run(a, b, buffer, 3)
    assert buffer.read().tolist() == [11, 22, 33]


def test_ctrl_c_ends_a_wait(card, host):
    vadd = card.launcher()
    a, b, out = operands()
    buffer = vadd.buffer("out", out)
    with host.steering(CARD, "hold"):
        host.interrupt(lambda: vadd.run(a, b, buffer, 3))
        with pytest.raises(xclmatch.BusyError, match="still uses this buffer"):
            buffer.read()
        run = vadd.start(a, b, out, 3)
        host.interrupt(run.wait)
    run.wait()
    assert out.tolist() == [11, 22, 33]


def test_threads_share_a_launcher(card):
    vadd = card.launcher()

    def doubled(number):
        numbers = np.full(4, number, np.int32)
        out = np.zeros_like(numbers)
        vadd.run(numbers, numbers, out, 4) if number % 2 else vadd.start(
            numbers, numbers, out, 4
        ).wait()
        return out[3]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(doubled, range(100))) == list(range(0, 200, 2))


def test_work_sizes_reach_an_opencl_kernel(card, host):
    groups = card.launcher("groups")
    with host.refusing("set_work_size"):
        groups.run(np.zeros(1, np.int32))
    groups.set_work_size([8, 6], [4, 3])
    groups.run(np.zeros(1, np.int32))
    assert len(host.journal("work-group")) == 4


def test_a_kernel_with_a_mailbox_runs(module):
    a, b, out = operands()
    with module.load("vadd", "launch/mailbox.xclbin") as (card,):
        card.launcher().run(a, b, out, 3)
    assert out.tolist() == [11, 22, 33]


def test_closing_releases_the_card_and_dropping_it_does_not(module, host):
    a, b, out = operands()
    vadd = module.load("vadd", KERNELS)[0].launcher()
    vadd.run(a, b, out, 3)
    assert not is_free()
    del vadd
    with module.load("vadd", KERNELS) as (card,):
        vadd = card.launcher()
        buffer = vadd.buffer("in1", a)
        vadd.start(buffer, b, out, 3).wait()
        kept = buffer.array
    for use in (card.launcher, buffer.read, lambda: vadd.run(a, b, out, 3)):
        with host.refusing("the card is closed"):
            use()
    assert kept.tolist() == [1, 2, 3] and not is_free()
    del kept
    assert is_free()


def test_a_program_can_end_while_its_kernel_runs(module, host):
    program = f"""
import numpy, {module.__name__}
a = numpy.ones(3, numpy.int32)
{module.__name__}.load("vadd", "{KERNELS}")[0].launcher().start(a, a, a, 3)
"""
    with host.steering(CARD, "hold"):
        subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
