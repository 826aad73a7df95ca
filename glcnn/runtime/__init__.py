"""GL contexts, and replaying a Plan on one."""

from moderngl import Texture

from glcnn.runtime.context import Context, best_device, devices
from glcnn.runtime.device import Device
from glcnn.runtime.player import OutputTextures, Player

__all__ = ["Context", "Device", "OutputTextures", "Player", "Texture", "best_device", "devices"]
