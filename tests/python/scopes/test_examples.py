"""The Python programs in examples/."""

import re

import pytest

from support.build import REPOSITORY, run_python


def run_example(name):
    path = REPOSITORY / "examples" / name
    return run_python(f"import runpy; runpy.run_path({str(path)!r}, run_name='__main__')")


def test_cross_validation_comes_close_to_the_noise():
    *errors, noise = (float(line.split()[-1]) for line in run_example("cross_validation.py").splitlines())
    assert len(errors) == 3 and errors == sorted(errors)
    assert 0.9 * noise < errors[0] < 1.2 * noise


@pytest.mark.parametrize("least_runs", [1, pytest.param(2, marks=pytest.mark.gpu)])
def test_conjugate_gradient_converges_to_the_same_bits_everywhere(least_runs):
    results = [line.split(": ")[1] for line in run_example("conjugate_gradient.py").splitlines()]
    assert len(results) >= least_runs and len(set(results)) == 1
    assert float(results[0].split()[-1]) < 1e-7


@pytest.mark.parametrize("device", ["", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_graph_network_learns_and_repeats_itself(device):
    accuracy, verdict = run_example("train_graph.py").splitlines()
    assert device in accuracy and int(accuracy.split()[-1].rstrip("%")) >= 90
    assert verdict == "identical weights: True"


def test_the_statistics_of_a_parquet_file_agree_with_pandas():
    pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    assert re.search(r"300 sensors and 17\d{4} readings agree with pandas", run_example("parquet_groups.py"))


def test_the_service_answers_every_request():
    answers = re.findall(r"below (\d+) add up to (\d+) on stream", run_example("async_service.py"))
    assert len(answers) == 4
    for count, total in ((int(count), int(total)) for count, total in answers):
        assert total == (count - 1) * count * (2 * count - 1) // 6
