"""Compiles a Plan's programs with the shader compiler of a real embedded GPU, or with glslangValidator.

for report in compile_plan(plan):  # plan.target chooses the GPU
    print(report.program.name, report.instructions, report.failures)
"""

import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from glcnn.plan.plan import Plan, Program

# Written by build-embedded-compilers.sh.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glcnn-mesa")
NEXT_PROGRAM = "-- next program"
DEBUG_PREFIX = "debug: "
_HARMLESS = re.compile(
    r"export failed"  # the shims have no fences
    r"|DRM_SHIM: unhandled driver DRM ioctl 2 .*"  # nor can vc4's wait for a buffer
    r"|debug: GL_INVALID_ENUM in glGetProgramiv.*"  # moderngl asks ES 2.0 about later features
    r"|debug: Falling back to strategy .*"  # v3d tries again with fewer threads, then reports as usual
)


@dataclass(frozen=True)
class Driver:
    name: str
    # Makes it compile at link time and report. Without one, it compiles at the first draw.
    variables: dict[str, str] = field(default_factory=dict)
    words_per_instruction: int = 1


DRIVERS = {
    "mali400": Driver("lima", {"LIMA_DEBUG": "precompile"}),
    "rpi3": Driver("vc4", {"VC4_DEBUG": "shaderdb"}),
    "gc2000": Driver("etnaviv", {"ETNA_MESA_DEBUG": "shaderdb"}, words_per_instruction=4),
    "rpi4": Driver("v3d"),
    "mali-g52": Driver("panfrost"),
}


@dataclass
class Report:
    program: Program
    instructions: int = 0  # of the fragment shader
    messages: list[str] = field(default_factory=list)  # all that the driver said, with threads and registers
    failures: list[str] = field(default_factory=list)


def is_built() -> bool:
    return (CACHE / "recipe").exists()


def compile_plan(plan: Plan, target: str | None = None, seconds: float = 600) -> list[Report]:
    """A report for each program. A spill, an error, any other text from the driver, or silence is a failure."""
    driver = DRIVERS[target or plan.target]
    sections: list[str] = []
    while len(sections) < len(plan.programs):  # once, unless a program crashes the compiler
        sections += _run_driver(plan, len(sections), driver, seconds)
    return [_read(program, section, driver) for program, section in zip(plan.programs, sections, strict=True)]


def shim_variables(driver: Driver) -> dict[str, str]:
    """Make a new process see the driver's GPU."""
    libraries = CACHE / "install/lib"
    return {
        "LD_LIBRARY_PATH": str(libraries),
        "LIBGL_DRIVERS_PATH": str(libraries / "dri"),
        "LD_PRELOAD": str(libraries / f"lib{driver.name}_noop_drm_shim.so"),
        "MESA_LOADER_DRIVER_OVERRIDE": driver.name,
        "MESA_SHADER_CACHE_DISABLE": "true",
    }


def _run_driver(plan: Plan, first: int, driver: Driver, seconds: float) -> list[str]:
    environment = {name: value for name, value in os.environ.items() if not re.match("MESA_|GALLIUM_|LIBGL_", name)}
    environment |= driver.variables | shim_variables(driver)
    try:
        finished = subprocess.run(
            [sys.executable, "-u", "-m", "scripts.embedded_worker"],
            input=pickle.dumps((plan, first, not driver.variables)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd=Path(__file__).parents[1],
            timeout=seconds,
        )
        text = finished.stdout.decode(errors="replace")
        text += f"\nthe compiler ended with status {finished.returncode}" if finished.returncode else ""
    except subprocess.TimeoutExpired as late:
        text = f"{(late.stdout or b'').decode(errors='replace')}\nstill compiling after {seconds:.0f} s"
    start, *sections = text.split(NEXT_PROGRAM)
    if not sections:
        raise RuntimeError(f"the {driver.name} driver did not start: {start}")
    return sections


def _read(program: Program, text: str, driver: Driver) -> Report:
    report = Report(program, messages=[line for line in text.splitlines() if line and not _HARMLESS.fullmatch(line)])
    for line in report.messages:
        statistics = re.match(rf"{DEBUG_PREFIX}(\w+) shader: (\d+) inst", line)
        if not statistics or re.search(r"\b(?!0:0 )\d+:\d+ spills", line):
            report.failures.append(line)
        if statistics and re.search("FS|FRAG", statistics[1]):
            report.instructions = max(report.instructions, int(statistics[2]) // driver.words_per_instruction)
    if not report.instructions and not report.failures:
        report.failures.append("the driver compiled no fragment shader")
    return report


def validate(plan: Plan) -> str:
    """What Khronos's reference compiler objects to; empty if nothing."""
    with TemporaryDirectory() as folder:
        files: dict[str, str] = {}
        for index, program in enumerate(plan.programs):
            files |= {f"{index}.vert": program.vertex, f"{index}.frag": program.fragment}
        for name, source in files.items():
            Path(folder, name).write_text(source, encoding="utf-8")
        # Its default limits allow any loop and index; these are the minimum of GLSL ES 1.00, Appendix A.
        limits = subprocess.run(["glslangValidator", "-c"], capture_output=True, text=True, check=True).stdout
        if plan.dialect == "es100":
            limits = re.sub(r"(?m)^(nonInductiveForLoops|\w*[wW]hileLoops|general\w+Indexing) 1$", r"\1 0", limits)
        Path(folder, "limits.conf").write_text(limits)
        checked = subprocess.run(
            ["glslangValidator", "limits.conf", *files], cwd=folder, capture_output=True, text=True
        )
    return checked.stdout + checked.stderr if checked.returncode else ""
