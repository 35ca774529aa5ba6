import asyncio
import concurrent.futures
import gc
import os
import signal
import threading
import time
import tracemalloc

import pytest

import fedplug as fp
from fedplug.extend import Pack
from tests.helpers import federated, run_python, tensorflow

double = tensorflow("int32")(lambda x: x * 2)
doubled_sum = federated("{int32}@CLIENTS")(lambda x: fp.federated_sum(fp.federated_map(double, x)))


def test_summing_numbers_imports_no_framework():
    printed = run_python("""
        import sys, numpy as np, fedplug as fp
        total = fp.federated_computation(fp.federated_sum, fp.FederatedType(np.int32, fp.CLIENTS))
        print(total([1, 2, 3]), sorted({"tensorflow", "keras", "jax"} & set(sys.modules)))
    """)
    assert printed == "6 []\n"


def test_a_call_works_inside_a_running_event_loop(strategy):
    count = fp.federated_computation(lambda: fp.federated_sum(fp.federated_value(1, fp.CLIENTS)))

    async def main():
        with fp.deployment(num_clients=2):
            return doubled_sum([1, 2]), count()

    assert asyncio.run(main()) == (6, 2)


def test_threads_keep_their_own_deployments():
    ones = fp.federated_computation(lambda: doubled_sum(fp.federated_value(1, fp.CLIENTS)))

    def call(count):
        with fp.deployment(strategy=["reference", "compiled"][count % 2], num_clients=count):
            return [ones() for _ in range(5)]

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(call, range(16))) == [[2 * count] * 5 for count in range(16)]


def signal_the_process():
    os.kill(os.getpid(), signal.SIGINT)


def signal_this_thread():
    """The main thread is not woken, as when the signal comes just before it starts to wait."""
    time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("in_a_loop", "interrupt"),
    [(False, signal_the_process), (True, signal_the_process), (False, signal_this_thread)],
)
def test_ctrl_c_stops_a_call(strategy, in_a_loop, interrupt):
    pack, calls, interrupted, clients = Pack("test", api=1), [], threading.Event(), 100_000

    @pack.implementation(slow := pack.declare("slow", "T -> T", effect=fp.extend.Effect.NONE))
    def _(context, value):
        calls.append(value)
        if value == 3:
            workers.append(threading.current_thread())
            interrupt()
            interrupted.wait(30)
        return value

    async def main():
        program(range(clients))

    workers = []
    with fp.testing.plugins(pack):
        program = federated("{int32}@CLIENTS")(lambda x: doubled_sum(fp.federated_map(slow, x)))
        loop = asyncio.new_event_loop()
        with pytest.raises(KeyboardInterrupt):
            loop.run_until_complete(main()) if in_a_loop else program(range(clients))
        loop.close()
    interrupted.set()
    for thread in workers:
        if thread.name.startswith("fedplug-call"):
            thread.join()
    # The next call has to wait for any of the pool's threads that are still at work.
    assert doubled_sum([1, 2, 3, 4]) == 20
    assert len(calls) < clients / 2


def test_memory_and_threads_stay_flat_as_the_cohort_changes(strategy):
    def rounds(sizes):
        for size in sizes:
            doubled_sum([1] * size)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], threading.active_count()

    rounds(range(2, 12))
    tracemalloc.start()
    early, late = rounds(range(12, 20)), rounds(range(20, 60))
    tracemalloc.stop()
    assert late[0] - early[0] < 50_000
    assert late[1] <= early[1]


def test_calls_go_on_after_another_thread_has_forked():
    printed = run_python("""
        import asyncio, subprocess, threading, numpy as np, fedplug as fp

        pack = fp.extend.Pack("test", api=1)

        @pack.implementation(wait := pack.declare("wait", "T -> T"))
        async def _(context, value):
            await asyncio.to_thread(threading.Event().wait, 0.05)
            return value

        with fp.testing.plugins(pack):
            program = fp.federated_computation(wait, np.int32)
            program(1)
            forking = threading.Thread(target=lambda: subprocess.run(["true"], preexec_fn=int))
            forking.start()
            forking.join()
            print(program(2))
    """)
    assert printed == "2\n"
