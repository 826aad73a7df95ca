{# What every kernel shares: finding the fragment's place, reading maps and storing the result. #}
{% import "storage.glsl" as codec %}
{% macro parts(whole, by) %}{{ "vec2(%s, 0.0)" % whole if by == "1.0" else "divide(%s, %s)" % (whole, by) }}{% endmacro %}
{% set es100 = target.dialect == "es100" %}
{% set texel = "uvec4" if form.storage.kind.startswith("bits") else "vec4" %}

{% for name, length in arrays.items() %}
{% if name in relayed %}
flat in vec4 flat_{{ name }}[{{ length }}];
#define {{ name }} flat_{{ name }}
{% else %}
uniform vec4 {{ name }}[{{ length }}];
{% endif %}
{% endfor %}
{% if es100 %}
#define color0 gl_FragColor
{% else %}
{% for layer in range(form.layers) %}
layout(location = {{ layer }}) out {{ texel }} color{{ layer }};
{% endfor %}
{% endif %}

{% for name in settings %}
#define u_{{ name }} u[{{ 2 + 4 * readers | length + loop.index0 }}]
{% endfor %}

vec2 image;  // this fragment's place in the grid of the batch
{% if form.storage.halves == 2 %}
bool second_half = false;  // a slice takes two cells
{% endif %}

// The quotient and the remainder of two whole numbers.
vec2 divide(float whole, float by) {
    float quotient = floor((whole + 0.5) / by);
{% if not target.highp %}
    // fp16 may be off by one.
    float rest = whole - quotient * by;
    quotient += step(by, rest) - step(rest, -0.5);
{% endif %}
    return vec2(quotient, whole - quotient * by);
}

vec4 only(vec4 value, bool wanted) {
{% if es100 %}
    return value * float(wanted);
{% else %}
    return mix(vec4(0.0), value, bvec4(wanted));  // not a product: what is unwanted may be NaN
{% endif %}
}
{% for name, source in readers.items() %}
{% set at = 2 + 4 * loop.index0 %}
{% set layered = source.layers > 1 %}
{% set fetch = ("texture2D(" if es100 else "texture(") ~ name ~ (", at" if layered else ", at.xy") %}

// A texel of `{{ name }}` is at the sum of a slice, a row and a column.
uniform {{ "u" if source.storage.kind.startswith("bits") else "" }}sampler2D{{ "Array" if layered else "" }} {{ name }};
#define {{ name }}_pitch u[{{ at + 1 }}].xy
#define {{ name }}_size u[{{ at + 2 }}].zw
{# Given as uniforms, the packing lets more layers share a program, which llvmpipe is slow to compile. #}
{% set packing = "u[%d]." % (at + 3) if target.software and layered else none %}
{% set wide, tall, depth = (packing ~ "x", packing ~ "y", packing ~ "z") if packing else (source.block[1] | number, source.block[0] | number, source.depth | number) %}
vec3 {{ name }}_slice(float slice, vec2 image) {
    vec2 cell = {{ parts("slice + u[%d].w" % (at + 1), depth) }};
    vec2 corner = divide(cell.x{{ " * 2.0" if source.storage.halves == 2 else "" }}, u[{{ at + 1 }}].z).yx * {{ name }}_pitch;
    return vec3(u[{{ at }}].zw + image * u[{{ at + 2 }}].xy + corner, cell.y);
}
vec3 {{ name }}_row(float y) {
    vec2 block = {{ parts("y", tall) }};
    return vec3(0.0, block.x * u[{{ at }}].y, block.y * ({{ wide }} * {{ depth }}));
}
vec3 {{ name }}_column(float x) {
    vec2 block = {{ parts("x", wide) }};
    return vec3(block.x * u[{{ at }}].x, 0.0, block.y * {{ depth }});
}
vec3 {{ name }}_pixel(vec2 pixel) { return {{ name }}_row(pixel.y) + {{ name }}_column(pixel.x); }
vec4 {{ name }}_read(vec3 at) {
{{ codec.decode(source.storage, fetch ~ ")", fetch ~ " + u[" ~ (at + 3) ~ "].xy)", target.highp) -}}
}
{% endfor %}

{{ texel }} encode(vec4 value) {
{{ codec.encode(form.storage) -}}
}
{{ functions }}
void main() {
    vec2 at = floor(gl_FragCoord.xy) - u[0].xy;
{% if by_cell %}
    float cell = u[1].w;
{% else %}
    vec2 across = divide(at.x, u[0].z), down = divide(at.y, u[0].w);
    float cell = down.x * u[1].z + across.x;
    at = vec2(across.y, down.y);
{% endif %}
    vec2 x = divide(at.x, u[1].x), y = divide(at.y, u[1].y);
    image = vec2(x.x, y.x);

    // The first pixel and the first slice that this fragment makes.
    vec2 pixel = vec2(x.y, y.y) * vec2({{ form.block[1] | number }}, {{ form.block[0] | number }});
{% if form.storage.halves == 2 %}
    float slice = floor(cell * 0.5);
    second_half = cell > slice * 2.0;
{% else %}
    float slice = cell * {{ form.depth | number }};
{% endif %}
{% if "weights" in readers %}
    vec3 table = weights_slice(cell, vec2(0.0));
{% endif %}

{{ body }}
{{- finish -}}
}
