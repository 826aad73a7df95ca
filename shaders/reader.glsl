{# How a kernel reads the map `name`, whatever its storage. Map.address gives the uniforms from u[at] on. #}
{% import "storage.glsl" as codec %}
{% macro parts(whole, by) %}{{ "vec2(%s, 0.0)" % whole if by == "1.0" else "divide(%s, %s)" % (whole, by) }}{% endmacro %}
{% macro block(along, pixels, spacing) %}
{% if spacing == 1 %}
    vec2 block = {{ parts(along, pixels) }};
{% else %}
    vec2 spaced = divide({{ along }}, {{ spacing | number }}), block = {{ parts("spaced.x", pixels) }};
    block.x = block.x * {{ spacing | number }} + spaced.y;
{% endif %}
{% endmacro %}
{% set layered, halved = source.layers > 1, source.storage.halves == 2 %}

uniform {{ "u" if source.storage.kind.startswith("bits") else "" }}sampler2D{{ "Array" if layered else "" }} {{ name }};
#define {{ name }}_texel u[{{ at }}].xy
#define {{ name }}_image u[{{ at + 1 }}].xy
{% if es100 %}
#define {{ name }}_centre u[{{ at + 1 }}].zw
#define {{ name }}_size ({{ name }}_centre * 2.0 + 1.0)
vec2 {{ name }}_pixel(vec2 pixel) { return pixel * {{ name }}_texel; }
float {{ name }}_has(vec2 pixel) {
    vec2 inside = step(abs(pixel - {{ name }}_centre), {{ name }}_centre);
    return inside.x * inside.y;
}
{% else %}
{# Given as uniforms, the packing lets more layers share a program, which llvmpipe is slow to compile. #}
{% if target.software and layered %}
{% set wide, tall, depth = "u[%d].z" % at, "u[%d].w" % at, "u[%d].z" % (at + 3) %}
{% else %}
{% set wide, tall, depth = source.block[1] | number, source.block[0] | number, source.depth | number %}
{% endif %}
#define {{ name }}_size u[{{ at + 1 }}].zw
#define {{ name }}_pitch u[{{ at + 2 }}].xy
// A texel is at the sum of a slice, a row and a column.
vec3 {{ name }}_slice(float slice) {
    vec2 cell = {{ parts("slice + u[%d].w" % (at + 2), depth) }};
    vec2 corner = divide(cell.x{{ " * 2.0" if halved else "" }}, u[{{ at + 2 }}].z).yx * {{ name }}_pitch;
    return vec3(u[{{ at + 3 }}].xy + image * {{ name }}_image + corner, cell.y);
}
vec3 {{ name }}_row(float y) {
{{ block("y", tall, source.spacing[0]) -}}
    return vec3(0.0, block.x * {{ name }}_texel.y, block.y * ({{ wide }} * {{ depth }}));
}
vec3 {{ name }}_column(float x) {
{{ block("x", wide, source.spacing[1]) -}}
    return vec3(block.x * {{ name }}_texel.x, 0.0, block.y * {{ depth }});
}
vec3 {{ name }}_pixel(vec2 pixel) { return {{ name }}_row(pixel.y) + {{ name }}_column(pixel.x); }
bool {{ name }}_has(vec2 pixel) { return all(greaterThanEqual(pixel, vec2(0.0))) && all(lessThan(pixel, {{ name }}_size)); }
{% endif %}
{% set texel = "texture2D(%s, at)" % name if es100 else "texture(%s, %s)" % (name, "at" if layered else "at.xy") %}
{% if halved %}
vec2 {{ name }}_pair(vec2 at) {
{{ codec.decode(source.storage, texel, target.highp) -}}
}
vec4 {{ name }}_read({{ Place }} at) { return vec4({{ name }}_pair(at.xy), {{ name }}_pair(at.xy + u[{{ at }}].zw)); }
{% else %}
vec4 {{ name }}_read({{ Place }} at) {
{{ codec.decode(source.storage, texel, target.highp) -}}
}
{% endif %}
{# The channels that this fragment makes. On ES 2.0 the place of a pair already names the right one. #}
{% if form.storage.halves == 1 %}
#define {{ name }}_own {{ name }}_read
{% elif not halved %}
vec2 {{ name }}_own({{ Place }} at) { vec4 both = {{ name }}_read(at); return mix(both.xy, both.zw, second_half); }
{% else %}
vec2 {{ name }}_own({{ Place }} at) { return {{ name }}_pair(at{{ "" if es100 else ".xy + u[%d].zw * second_half" % at }}); }
{% endif %}
