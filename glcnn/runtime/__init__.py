"""GL contexts, and replaying a Plan on one."""

from glcnn.runtime.context import Context, devices
from glcnn.runtime.device import Device
from glcnn.runtime.player import Player

__all__ = ["Context", "Device", "Player", "devices"]
