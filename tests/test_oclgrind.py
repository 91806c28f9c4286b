"""The drop-in for `oclgrind` and `oclgrind-kernel`."""

import pytest

RACE = "kernel void k(global int *total) { *total += 1; }"


@pytest.fixture
def called(binary, run, tmp_path):
    for name in ("oclgrind", "oclgrind-kernel"):
        (tmp_path / name).symlink_to(binary)
    return lambda name, *arguments, **options: run(tmp_path / name, *arguments, **options)


def test_races_are_off_until_asked_for_and_never_change_the_status(called, launch_file):
    file = launch_file(RACE, "<size=4 fill=0>")
    for flags, variable, is_on in [
        ([], "true", False),
        (["--data-races"], "", True),
        ([], "1", True),
    ]:
        result = called("oclgrind-kernel", *flags, file, env={"OCLGRIND_DATA_RACES": variable})
        assert result.status == 0
        assert "data-race" in result.stderr if is_on else result.stderr == ""


def test_log_and_global_memory(called, launch_file, tmp_path):
    file = launch_file("kernel void k(global uchar *p) { p[6] = 1; }", "<size=6 range=9:1:14>")
    result = called("oclgrind-kernel", "-g", "--log", "log.txt", file)
    rows = "   1000000000000: 09 0A 0B 0C\n   1000000000004: 0D 0E\n"
    assert (result.stdout, result.stderr) == ("\nGlobal Memory:\n" + rows, "")
    assert "out-of-bounds" in (tmp_path / "log.txt").read_text()


def test_device_defaults_and_flags_over_variables(called):
    variables = {"OCLGRIND_MAX_WGSIZE": 64, "OCLGRIND_COMPUTE_UNITS": 3}
    result = called("oclgrind", "--max-wgsize", "32", "clinfo", "--raw", env=variables)
    values = {tuple(line.split()[1:]) for line in result.stdout.splitlines()}
    assert ("CL_DEVICE_MAX_WORK_GROUP_SIZE", "32") in values
    assert ("CL_DEVICE_MAX_COMPUTE_UNITS", "3") in values
    assert ("CL_DEVICE_LOCAL_MEM_SIZE", "32768") in values


def test_statuses(called, launch_file):
    assert called("oclgrind", "sh", "-c", "exit 9").status == 9
    assert called("oclgrind", "no-such-program").status == 1
    assert called("oclgrind", "--no-such-flag", "true").status == 1
    assert called("oclgrind", "-v").status == 0
    assert called("oclgrind-kernel", launch_file("not a kernel")).status == 1


def test_optimisation_levels_are_accepted(called, launch_file):
    file = launch_file(RACE, "<size=4 fill=0>")
    result = called("oclgrind-kernel", "--build-options", "-Oz -Os -O2 -cl-opt-disable", file)
    assert (result.status, result.stderr) == (0, "")


def test_plugins_are_refused_by_name(called):
    result = called("oclgrind", "true", env={"OCLGRIND_PLUGINS": "libmine.so"})
    assert result.status == 1 and "libmine.so" in result.stderr
