"""The audit's broken and sound runs once more, on a GPU and in mixed precision."""

import pytest

from tests.audit.test_codes import HEALTHY, PAIRS, assert_healthy, report_on

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"]),
]


def report(run, folder, precision):
    run.using(use_cpu=False, fp16=precision == "fp16", bf16=precision == "bf16")
    return report_on(run, folder)


@pytest.mark.parametrize(("code", "make"), PAIRS)
def test_the_broken_run_is_named_and_its_twin_is_not(tmp_path, precision, code, make):
    broken = report(make(True), tmp_path, precision)
    assert code in broken.faults, broken
    healthy = report(make(False), tmp_path, precision)
    assert_healthy(healthy)
    assert code in healthy.passed, healthy


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_gets_no_warning(tmp_path, precision, name):
    assert_healthy(report(HEALTHY[name](), tmp_path, precision))
