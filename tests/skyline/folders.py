import numpy as np
from PIL import Image

from glcnn.skyline.scene import generated_scene


def labelled_folder(folder, count=2, width=160, height=120):
    """Generated scenes in images/, and their masks in masks/. Returns each one's rows."""
    truths = []
    for name in "images", "masks":
        (folder / name).mkdir(parents=True)
    for seed in range(count):
        picture, rows = generated_scene(width, height, seed)
        truths.append(np.round(rows))
        Image.fromarray(picture).save(folder / "images" / f"{seed}.png")
        Image.fromarray(np.arange(height)[:, None] >= truths[-1]).save(folder / "masks" / f"{seed}.png")
    return truths
