"""Cleans a noisy land-cover map with `glcnn.mrf`. No GPU and no model are involved."""

import numpy as np

from glcnn import mrf

SYMBOLS = np.array(list("~.#"))  # water, sand, forest
# Water meets sand and sand meets forest, but water seldom meets forest.
COSTS = [[0.0, 0.8, 2.4], [0.8, 0.0, 0.8], [2.4, 0.8, 0.0]]

rows, columns = np.indices((16, 36))
truth = np.digitize(columns + 4 * np.sin(rows / 2.5), [12, 21])
evidence = np.exp(1.5 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(*truth.shape, 3)))
probabilities = evidence / evidence.sum(-1, keepdims=True)

alone = mrf.maximum(probabilities)
together = mrf.minimise(mrf.log_unary(probabilities), mrf.Costs(COSTS))

for left, right in zip(SYMBOLS[alone], SYMBOLS[together], strict=True):
    print("".join(left), " ", "".join(right))
print(f"right: {np.mean(alone == truth):.0%} pixel by pixel, {np.mean(together == truth):.0%} with the MRF")
