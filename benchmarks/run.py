"""Runs the benchmarks that suit this machine, or those named, and lists every target with its verdict.

A benchmark is a module in a folder here that takes `--json PATH`, prints its table and ends with
`report.finish`. To add one, add its row to BENCHMARKS.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchmarks import report


class Benchmark(NamedTuple):
    name: str
    # A "gpu" one needs a GPU. A "host" one runs where there is none, or by name. An "any" one always runs.
    machine: Literal["gpu", "host", "any"]
    folder: str
    summary: str


BENCHMARKS = [
    Benchmark("cub_sum", "gpu", "kernels", "sums from C beside CUB, 2^10 to 2^30 items"),
    Benchmark("gpu_ops", "gpu", "kernels", "every op and real type at 1 GiB, beside PyTorch and CuPy"),
    Benchmark("gpu_shapes", "gpu", "kernels", "axes, segments, keys and lists, beside PyTorch, CuPy and CUB"),
    Benchmark(
        "gpu_sweep", "gpu", "kernels", "random shapes, strides, types and ops: the worst beside PyTorch"
    ),
    Benchmark("host_reduce", "host", "kernels", "every op and type on one thread, beside NumPy"),
    Benchmark("host_shapes", "host", "kernels", "axes, segments, keys and lists, beside NumPy"),
    Benchmark("gpu_operands", "gpu", "kernels", "an index, weights, masks, softmax and ids, beside PyTorch"),
    Benchmark("host_operands", "host", "kernels", "the same beside SciPy, NumPy and pandas"),
    Benchmark("gpu_quantiles", "gpu", "kernels", "medians and quantiles, beside PyTorch and CuPy"),
    Benchmark("host_quantiles", "host", "kernels", "the same beside NumPy"),
    Benchmark(
        "host_groups", "host", "kernels", "statistics of a table by sparse ids, beside pandas and Arrow"
    ),
    Benchmark("gpu_exact", "gpu", "kernels", "exact sums, beside CUB and our default sum"),
    Benchmark("host_exact", "host", "kernels", "exact sums, beside NumPy and math.fsum"),
    Benchmark("custom_ops", "gpu", "kernels", "custom ops, beside built-in ones and cuda.compute"),
    Benchmark("torch_training", "gpu", "training", "training steps, PyG and clipping, beside PyTorch"),
    Benchmark("jax_segments", "gpu", "training", "segment_sum under jit, beside jax.ops"),
    Benchmark("call_costs", "any", "calls", "a small call from Python, beside each library's sum"),
    Benchmark("ridge", "gpu", "scopes", "ridge regression in four threads, on each kind of stream"),
    Benchmark("serving", "gpu", "scopes", "small requests in eight threads, with scopes and `Executor`"),
    Benchmark("scope_costs", "gpu", "scopes", "a scope from Python, beside PyTorch's `with`"),
    Benchmark("policy_costs", "any", "policy", "the current stream, scopes and tasks from C"),
    Benchmark("scope_stress", "any", "scopes", "10,000 hand-offs and threads, and 100,000 tasks"),
]


def describe_machine() -> dict[str, Any]:
    """Asks in another process, so that this one holds no GPU while the benchmarks run."""
    command = [sys.executable, "-m", "streampol", "info", "--json"]
    info = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gpus = [device["name"] for device in info["devices"] if device["device"] != "cpu"]
    return {"processor": model[1] if model else platform.machine(), "gpus": gpus, "info": info}


def run(benchmark: Benchmark, machine: dict[str, Any], path: Path) -> dict[str, Any] | None:
    """The benchmark's results, which are also left in `path`, or None if it failed."""
    print(f"\n== {benchmark.name}: {benchmark.summary}\n", flush=True)
    module = f"benchmarks.{benchmark.folder}.{benchmark.name}"
    path.unlink(missing_ok=True)
    if subprocess.call([sys.executable, "-m", module, "--json", path]) != 0:
        return None
    result = {"machine": machine, **json.loads(path.read_text())}
    path.write_text(json.dumps(result, indent=1) + "\n")
    return result


def parse_arguments() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    listing = "\n".join(f"  {each.name:16}{each.machine:6}{each.summary}" for each in BENCHMARKS)
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0],
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run")
    parser.add_argument(
        "--output", type=Path, default=report.BUILD / "results", metavar="FOLDER", help="for JSON and plots"
    )
    return parser, parser.parse_args()


def choose(names: list[str], has_gpu: bool) -> list[Benchmark]:
    if not names:
        return [each for each in BENCHMARKS if each.machine in ("any", "gpu" if has_gpu else "host")]
    by_name = {each.name: each for each in BENCHMARKS}
    for name in names:
        if name not in by_name:
            raise ValueError(f"there is no benchmark {name!r}: choose from {', '.join(by_name)}")
        if by_name[name].machine == "gpu" and not has_gpu:
            raise ValueError(f"{name} needs a GPU; `streampol info` says why there is none")
    return [by_name[name] for name in dict.fromkeys(names)]


def main() -> int:
    parser, arguments = parse_arguments()
    machine = describe_machine()
    try:
        chosen = choose(arguments.names, bool(machine["gpus"]))
    except ValueError as error:
        parser.error(str(error))

    print(f"{machine['processor']}; {', '.join(machine['gpus']) or 'no GPU'}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    results = {each.name: run(each, machine, arguments.output / f"{each.name}.json") for each in chosen}

    targets = [report.Target(**each) for result in results.values() if result for each in result["targets"]]
    print(f"\n== {sum(target.met for target in targets)} of {len(targets)} targets are met")
    if len(chosen) > 1:
        report.print_targets(targets)
    if sums := results.get("cub_sum"):
        from benchmarks.kernels import plot  # Matplotlib is slow to load, and only this needs it.

        plot.draw(sums, arguments.output / "cub_sum.svg")
    print(f"\nThe results are in {arguments.output}")

    failed = [name for name, result in results.items() if result is None]
    if failed:
        print(f"These failed to run: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
