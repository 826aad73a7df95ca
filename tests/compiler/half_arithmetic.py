"""A model of the Mali-400's fragment processor, since llvmpipe is more exact than the device.

Rewrites a plan's GLSL so that every literal, uniform, fetch and operation is rounded to fp16.
"""

import re
from dataclasses import replace

from pycparser import CParser, c_ast, c_generator

TYPES = ("vec2", "vec3", "vec4", "bvec4", "bool", "sampler2D")
ROUNDED_CALLS = {"texture2D", "exp", "exp2", "log", "log2", "sqrt", "pow", "mod"}
OPENING = """#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
out vec4 color0;
#define texture2D texture
#define only(value, wanted) ((value) * (wanted))
vec4 h(vec4 x) {
    uvec4 bits = floatBitsToUint(x);
    vec4 rounded = uintBitsToFloat((bits + 0xfffu + (bits >> 13 & 1u)) & 0xffffe000u);
    rounded = mix(rounded, rounded * 1e38, greaterThan(abs(rounded), vec4(65504.0)));
    return mix(rounded, vec4(0.0), lessThan(abs(rounded), vec4(6.1035156e-5)));  // no subnormals
}
vec3 h(vec3 x) { return h(x.xyzz).xyz; }
vec2 h(vec2 x) { return h(x.xyyy).xy; }
float h(float x) { return h(vec4(x)).x; }
float h_dot(vec4 a, vec4 b) { vec4 p = h(a * b); return h(h(p.x + p.y) + h(p.z + p.w)); }
"""


class Rounding(c_generator.CGenerator):
    def visit_BinaryOp(self, node):
        text = super().visit_BinaryOp(node)
        return f"h({text})" if node.op in "+-*/" else text

    def visit_Assignment(self, node):
        if node.op != "=":
            node = c_ast.Assignment("=", node.lvalue, c_ast.BinaryOp(node.op[0], node.lvalue, node.rvalue))
        return super().visit_Assignment(node)

    def visit_FuncCall(self, node):
        text = super().visit_FuncCall(node)
        return f"h_{text}" if node.name.name == "dot" else f"h({text})" if node.name.name in ROUNDED_CALLS else text

    def visit_ArrayRef(self, node):
        return f"h({super().visit_ArrayRef(node)})"

    def visit_Constant(self, node):
        return node.value if node.type == "int" or float(node.value) in (0, 1) else f"h({node.value})"

    def visit_ID(self, node):
        return f"h({node.name})" if node.name in ("gl_FragCoord", "fragment") else node.name


def _rounded(fragment):
    text = re.sub(r"//.*", "", fragment)
    for name, meaning in reversed(re.findall(r"^#define (\w+) (?!gl_)(.*)", text, re.M)):
        text = re.sub(rf"\b{name}\b", meaning, text)
    uniforms = re.findall(r"^(?:uniform|varying) .*\n", text, re.M)
    text = re.sub(r"^(#|uniform |varying |precision ).*", "", text, flags=re.M)
    # What is left is C, once a constructor does not look like a declaration.
    text = re.sub(r"\b(b?vec\d|float)\(", r"make_\1(", text).replace("const ", "")
    tree = CParser().parse("".join(f"typedef int {name};" for name in TYPES) + text)
    del tree.ext[: len(TYPES)]
    return OPENING + "".join(uniforms).replace("varying", "in") + Rounding().visit(tree).replace("make_", "")


def in_half_arithmetic(plan):
    programs = [
        replace(
            program,
            vertex=program.vertex.replace("#version 100", "#version 300 es")
            .replace("attribute", "in")
            .replace("varying", "out"),
            fragment=_rounded(program.fragment),
        )
        for program in plan.programs
    ]
    return replace(plan, dialect="es300", programs=programs)
