"""Fits every inference method to validation photos, by one search with one budget of trials."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from glcnn.detect.candidates import Candidates
from glcnn.detect.inference import METHODS, Method, Parameters, parameters_of
from glcnn.detect.metrics import Example, Tally, window_counts
from glcnn.graph.ops import Floats

TRIALS_A_PARAMETER = 20
FALSE_ALARMS = 0.025  # the share of photos with no object that may get a box

_SUPPORTS = (2.0, 8.0, 32.0)
_MOST_WINDOWS = 400_000  # candidates that the search labels in each trial


def fit_methods(examples: Sequence[Example], seconds: float = math.inf) -> dict[str, dict[str, float]]:
    """`Settings.methods`: for each method, the parameters with the best window F1, then the best box threshold.

    Short of time, every method's search is cut to its share of `seconds`.
    """
    order = np.random.default_rng(0).permutation(len(examples))
    windows = np.cumsum([len(examples[index].truth) for index in order])
    sample = [examples[index] for index in order[: 1 + np.searchsorted(windows, _MOST_WINDOWS)]]
    found = Candidates.joined([example.found for example in sample])
    end, unfitted = time.monotonic() + seconds, sum(len(method.spans) for method in METHODS.values())
    fitted = {}
    for name, method in METHODS.items():
        share = (end - time.monotonic()) * len(method.spans) / (unfitted + 1)
        unfitted -= len(method.spans)
        parameters = _search(method, found, sample, time.monotonic() + share)
        fitted[name] = parameters | _fit_boxes(name, parameters, examples)
    return fitted


def scores_of(examples: Iterable[Example], fitted: Mapping[str, Parameters]) -> dict[str, dict[str, float | None]]:
    """Every method's figures on these photos."""
    tallies = {name: Tally(name, parameters_of(name, fitted)) for name in METHODS}
    for example in examples:
        for tally in tallies.values():
            tally.add(example)
    return {name: tally.figures() for name, tally in tallies.items()}


def _search(method: Method, found: Candidates, examples: Sequence[Example], deadline: float) -> dict[str, float]:
    """A scan of the threshold, then a random local search whose steps shrink. Steps are in log odds or logs."""
    truth = np.concatenate([example.truth for example in examples])
    positives = sum(example.positives for example in examples)
    default, least, most = np.array(list(method.spans.values())).T

    def stretched(values: np.ndarray) -> np.ndarray:
        return np.log(values / np.where(most < 1, 1 - values, 1))

    def named(point: np.ndarray) -> dict[str, float]:
        values = np.exp(point) / np.where(most < 1, 1 + np.exp(point), 1)
        return {name: float(f"{value:.4g}") for name, value in zip(method.spans, values, strict=True)}

    def f1(point: np.ndarray) -> float:
        return window_counts(method.label(found, named(point)), truth, positives).f1

    low, high, best = stretched(least), stretched(most), stretched(default)
    scan = [np.array([threshold, *best[1:]]) for threshold in np.linspace(low[0], high[0], 8)[1:-1]]
    random, trials, best_f1 = np.random.default_rng(0), TRIALS_A_PARAMETER * len(best), f1(best)
    step, improved = np.zeros(len(best)), False
    for trial in range(trials):
        if time.monotonic() > deadline:
            break
        if trial < len(scan):
            point = scan[trial]
        else:
            # A step that helped is taken again; one that did not is tried backwards, then replaced.
            if not improved:
                fresh = trial % 2 == 0 or not step.any()
                step = random.normal(0, 0.8 * 0.2 ** (trial / trials), len(best)) if fresh else -step
            point = np.clip(best + step, low, high)
        score = f1(point)
        improved = score > best_f1 and trial >= len(scan)
        if score > best_f1:
            best, best_f1 = point, score
    return named(best)


def _fit_boxes(name: str, parameters: Parameters, examples: Sequence[Example]) -> dict[str, float]:
    labels = [METHODS[name].label(example.found, parameters) for example in examples]
    wanted = sum(len(example.classes) for example in examples)
    choices = []
    for support in _SUPPORTS:
        tally = Tally(name, {**parameters, "support": support})
        for example, labelled in zip(examples, labels, strict=True):
            tally.add(example, labelled)
        _, scores, right = tally.boxes()
        f1, min_score = _best_threshold(scores, right, wanted, tally.empty_peaks)
        choices.append((f1, {"support": support, "min_score": min_score}))
    return max(choices, key=lambda choice: choice[0])[1]


def _best_threshold(scores: Floats, right: np.ndarray, wanted: int, empty: Sequence[float]) -> tuple[float, float]:
    """The best box F1 that keeps false alarms rare, and the middle of the thresholds that come close to it."""
    thresholds = np.arange(1, 200) / 200
    kept = scores >= thresholds[:, None]
    f1 = 2 * (kept & right).sum(1) / np.maximum(1, kept.sum(1) + wanted)
    alarms = (np.array(empty) >= thresholds[:, None]).sum(1)
    f1[alarms > max(FALSE_ALARMS * len(empty), alarms.min())] = -1
    close = thresholds[f1 >= f1.max() - 0.005]
    return float(f1.max()), float(close[len(close) // 2])
