"""Finds faces with someone else's window classifier, MTCNN's P-Net, as it is.

python examples/faces_with_pnet.py pnet.onnx photo.jpg faces.jpg
"""

import sys

import onnx

import glcnn
from glcnn import metadata
from glcnn.detect.drawing import draw_boxes
from glcnn.images import load_image

if len(sys.argv) != 4:
    sys.exit(__doc__)
pnet, photo, overlay = sys.argv[1:]

model = onnx.load(pnet)
metadata.write(
    model,
    # `glcnn describe` stores these two. P-Net takes (RGB - 127.5) / 128, with the width before the height.
    input={"mean": [127.5], "std": [128], "layout": "nwhc"},
    labels=["background", "face"],
    # Optional. P-Net's other output moves each corner of its 12x12 window.
    detector={"smallest": 24, "offsets": "corners"},
)

# P-Net only proposes faces for later networks to check, so it needs a high bar on its own.
with glcnn.Detector(model, min_score=0.9) as detector:
    faces = detector.detect(photo)
for face in faces:
    print(face)
draw_boxes(load_image(photo), faces).save(overlay)
