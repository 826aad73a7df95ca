"""The results as a Markdown table, JSON and a plot."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.race import Result

_COLUMNS = [
    "Workload",
    "Engine",
    "Frame, ms",
    "Against the best peer",
    "CPU, ms",
    "Cold start, s",
    "Cached start, s",
    "Peak memory, MB",
]
_COLOURS = {"glcnn": "#d9480f", "peer": "#4263eb", "native": "#adb5bd"}


def speedup(result: Result, results: Sequence[Result]) -> float | None:
    """How many times faster than the faster peer on the same workload."""
    peers = [peer for peer in results if (peer.workload, peer.role, peer.failure) == (result.workload, "peer", None)]
    return min(peer.frame_s for peer in peers) / result.frame_s if peers else None


def table(results: Sequence[Result]) -> str:
    rows = [_COLUMNS, ["---"] * 2 + ["---:"] * (len(_COLUMNS) - 2)]
    notes = []
    for result in results:
        if result.failure:
            notes.append(f"- {result.contender} did not run `{result.workload}`: {result.failure}")
            continue
        ratio = speedup(result, results)
        rows.append(
            [
                f"`{result.workload}`",
                result.contender,
                f"{result.frame_s * 1000:.1f}",
                f"{ratio:.2f}x" if ratio else "",
                f"{result.cpu_s / len(result.frames_s) * 1000:.1f}",
                f"{result.cold_start_s:.2f}",
                f"{result.cached_start_s:.2f}",
                f"{result.peak_bytes / 1e6:.0f}",
            ]
        )
    devices = {result.contender: result.device for result in results if not result.failure}
    notes += [f"- {contender} ran on {device}" for contender, device in devices.items()]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes, ""])


def write(results: Sequence[Result], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(table(results), encoding="utf-8")
    finished = [result for result in results if not result.failure]
    document = {
        "machine": {"system": platform.platform(), "cores": os.cpu_count()},
        "versions": {it.name: it.version for it in distributions() if it.name in ("glcnn", "ncnn", "onnxruntime")},
        "results": [
            asdict(result) | {"frame_s": result.frame_s, "speedup": speedup(result, results)} for result in finished
        ],
        "failures": [asdict(result) for result in results if result.failure],
    }
    (folder / "results.json").write_text(json.dumps(document) + "\n")
    if finished:
        _plot(finished, folder / "results.png")


def _plot(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    workloads = dict.fromkeys(result.workload for result in results)
    groups = [[result for result in results if result.workload == name] for name in workloads]
    heights = [len(group) for group in groups]
    figure = Figure(figsize=(8, 0.22 * len(results) + 0.45 * len(groups) + 0.5), layout="constrained")
    figure.suptitle("Time of one frame: upload, run and readback (shorter is faster)")
    for axes, group in zip(
        figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0], groups, strict=True
    ):
        times = [result.frame_s * 1000 for result in group]
        bars = axes.barh([it.contender for it in group], times, color=[_COLOURS[it.role] for it in group])
        labels = []
        for result, milliseconds in zip(group, times, strict=True):
            ratio = speedup(result, group) if result.role == "glcnn" else None
            labels.append(f"{milliseconds:.1f} ms" + (f", {ratio:.1f}x the best peer's speed" if ratio else ""))
        axes.bar_label(bars, labels, padding=4, fontsize=9)
        axes.set_title(group[0].workload, loc="left", fontweight="bold", fontsize=10, parse_math=False)
        axes.set(xticks=[], xlim=(0, max(times) * 1.3))
        axes.tick_params(length=0, labelsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.invert_yaxis()
    figure.savefig(path, dpi=110)
