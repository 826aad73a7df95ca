"""Times glcnn beside other engines on the same driver, and writes a table, JSON and a plot.

Example: python -m benchmarks logo net.onnx:1,3,224,224 --contenders glcnn ncnn
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.race import Result, race


def main() -> int:
    root = Path(__file__).parents[1]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"{', '.join([*workloads.BUILT, *workloads.FILES])}, or FILE.onnx[:1,3,H,W] (default: all named ones)",
    )
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes (default: 7)")
    parser.add_argument(
        "--models",
        type=Path,
        default=workloads.DATA / "models",
        help=f"the folder that holds {', '.join(f'{name}.onnx' for name in workloads.FILES)}",
    )
    parser.add_argument("-o", "--output", type=Path, default=root / "build/benchmarks", help="a folder for the results")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    present = [name for name in workloads.FILES if (arguments.models / f"{name}.onnx").exists()]
    try:
        chosen = [
            workloads.load(name, arguments.models) for name in arguments.workloads or [*workloads.BUILT, *present]
        ]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    contenders = [CONTENDERS[name] for name in arguments.contenders]
    results: list[Result] = []
    for workload in chosen:
        with TemporaryDirectory(prefix="glcnn-benchmark-", ignore_cleanup_errors=True) as folder:
            results += race(workload, contenders, arguments.rounds, Path(folder))
        report.write(results, arguments.output)  # after each, so that an interrupted run keeps what it measured
    print(report.table(results))
    print(f"Wrote results.md, results.json and results.png to {arguments.output}", file=sys.stderr)
    return any(result.failure and result.role == "glcnn" for result in results)


sys.exit(main())
