"""The half of embedded.py that runs with the embedded driver loaded. Reads a Plan, and prints what the driver says."""

import ctypes
import pickle
import sys
from contextlib import closing
from dataclasses import replace

from glcnn.errors import DeviceError
from glcnn.plan.plan import Plan
from glcnn.runtime import Context, Player
from scripts.embedded import DEBUG_PREFIX, NEXT_PROGRAM

_DEBUG_OUTPUT, _DEBUG_OUTPUT_SYNCHRONOUS, _DONT_CARE, _TYPE_PERFORMANCE = 0x92E0, 0x8242, 0x1100, 0x8250


@ctypes.CFUNCTYPE(None, *[ctypes.c_uint] * 5, ctypes.c_char_p, ctypes.c_void_p)
def _print_message(source: int, kind: int, number: int, severity: int, length: int, text: bytes, user: int) -> None:
    if kind != _TYPE_PERFORMANCE:  # advice on GL calls, which says nothing about the program
        print(DEBUG_PREFIX + text.decode(errors="replace").strip())


def _first_draw(plan: Plan, program: int) -> Plan:
    """A plan of that program's first draw alone: the formats that it reads and writes shape its code."""
    step, draw = next((step, draw) for step in plan.steps for draw in step.draws if draw.program == program)
    used = list(dict.fromkeys([draw.target, *draw.samplers.values()]))
    samplers = {name: used.index(texture) for name, texture in draw.samplers.items()}
    draw = replace(draw, program=0, target=0, samplers=samplers, scissor=(0, 0, 1, 1))
    textures = [replace(plan.textures[index], width=4, height=4, data=None) for index in used]
    steps = [replace(step, draws=(draw,))]
    return replace(
        plan, textures=textures, programs=[plan.programs[program]], steps=steps, inputs=[], outputs=[], checks=[]
    )


def main(plan: Plan, first: int, must_draw: bool) -> None:
    for index, program in enumerate(plan.programs[first:], first):
        # A new context each time, or a driver would stay silent about code that it has seen.
        with closing(Context.open(backend="egl")) as context, context:
            if context.device.target.software:
                sys.exit(f"got {context.device}")
            print(NEXT_PROGRAM)
            context.gl.DebugMessageCallbackKHR(_print_message, None)
            context.gl.DebugMessageControlKHR(_DONT_CARE, _DONT_CARE, _DONT_CARE, 0, None, 1)
            context.gl.Enable(_DEBUG_OUTPUT)
            context.gl.Enable(_DEBUG_OUTPUT_SYNCHRONOUS)
            try:
                context.resources.program(program).proven = True  # nothing executes here, so no draw can prove it
                if must_draw:
                    Player(context, _first_draw(plan, index)).profile(repeats=1)
            except DeviceError as error:
                print(error)


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
