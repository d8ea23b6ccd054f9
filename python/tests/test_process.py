"""Exit, fork, Ctrl-C and out-of-memory errors. Each test runs a function of `scenarios.py` in a subprocess."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import triga

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and /proc")


def run_scenario(name, *arguments, expected_status=0, **environment):
    command = [sys.executable, Path(__file__).with_name("scenarios.py"), name, *arguments]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == expected_status, result.stderr
    return result


def make_cold_caches(directory):
    return dict.fromkeys(["TRIGA_CACHE_DIR", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR"], str(directory))


@pytest.mark.parametrize(("thread", "delay"), [("main", "0"), ("main", "0.1"), ("daemon", "0.02")])
def test_exit_with_pending_work_and_cold_caches(thread, delay, tmp_path):
    run_scenario("exit_with_pending_work", thread, delay, **make_cold_caches(tmp_path))


@linux_only
def test_forked_worker_gives_a_result_or_an_error_that_names_spawn():
    run_scenario("fork_workers")


@linux_only
def test_ctrl_c_ends_every_wait_and_leaves_arrays_valid():
    run_scenario("interrupt_waits")


@linux_only
def test_sigint_does_not_fail_a_compilation(tmp_path):
    run_scenario("interrupt_compilation", **make_cold_caches(tmp_path))


@linux_only
def test_process_ends_after_ctrl_c_with_minutes_of_work_queued():
    result = run_scenario("exit_after_interrupt", expected_status=-signal.SIGINT)
    assert result.stderr.count("KeyboardInterrupt") == 1


@linux_only
def test_failed_host_allocation_is_a_memory_error():
    run_scenario("exhaust_memory", TRIGA_DEVICE="host")


def test_profile_records_devices_opened_in_its_block_and_opens_no_others():
    selector = next(entry.selector for entry in triga.devices() if entry.name == triga.default_device().name)
    # Opening the default device would fail.
    run_scenario("profile_new_devices", selector, TRIGA_DEVICE="invalid")
