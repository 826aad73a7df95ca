{# What every kernel shares: finding the fragment's place, reading maps and storing the result. #}
{% import "storage.glsl" as codec %}
{% set stored = "uvec4" if form.storage.kind.startswith("bits") else "vec4" %}

{% for name, length in arrays.items() %}
{% if name in relayed %}
flat in vec4 flat_{{ name }}[{{ length }}];
#define {{ name }} flat_{{ name }}
{% else %}
uniform vec4 {{ name }}[{{ length }}];
{% endif %}
{% endfor %}
{% for name, index in settings.items() %}
#define u_{{ name }} u[{{ index }}]
{% endfor %}
{% if varying %}
varying vec2 fragment;
{% endif %}
{% if es100 %}
#define color0 gl_FragColor
{% else %}
{% for layer in range(form.layers) %}
layout(location = {{ layer }}) out {{ stored }} color{{ layer }};
{% endfor %}
{% endif %}

{% if batched %}
vec2 image = vec2(0.0);  // this fragment's place in the grid of the batch
{% endif %}
{% if form.storage.halves == 2 %}
// A slice takes two cells.
{{ "#define second_half u[1].z" if by_cell else "float second_half = 0.0;" }}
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

{% if es100 %}
#define only(value, wanted) ((value) * (wanted))
{% else %}
// Not a product: what is unwanted may be NaN.
{% for width in (2, 4) if width in (4, form.lanes) %}
vec{{ width }} only(vec{{ width }} value, bool wanted) { return mix(vec{{ width }}(0.0), value, bvec{{ width }}(wanted)); }
{% endfor %}
{% endif %}
{% for name, source in readers.items() %}
{% set at = addresses[name] %}
{% include "reader.glsl" %}
{% endfor %}

{{ stored }} encode({{ Lanes }} value) {
{{ codec.encode(form.storage) -}}
}
{{ functions }}
void main() {
    vec2 at = floor({{ "fragment" if varying else "gl_FragCoord.xy" }}) - u[0].xy;
{% if by_cell %}
    float cell = u[1].w;
{% else %}
    vec2 across = divide(at.x, u[0].z){{ ".yx" if form.woven else "" }}, down = divide(at.y, u[0].w);
    float cell = down.x * u[1].z + across.x;
    at = vec2(across.y, down.y);
{% endif %}
{% if batched %}
    vec2 x = divide(at.x, u[1].x), y = divide(at.y, u[1].y);
    image = vec2(x.x, y.x);
    at = vec2(x.y, y.y);
{% endif %}

    // The first pixel and the first slice that this fragment makes.
{% if form.spacing == (1, 1) %}
    vec2 pixel = at * vec2({{ form.block[1] | number }}, {{ form.block[0] | number }});
{% else %}
    vec4 spaced = vec4(divide(at.x, {{ form.spacing[1] | number }}), divide(at.y, {{ form.spacing[0] | number }}));
    vec2 pixel = spaced.xz * vec2({{ (form.block[1] * form.spacing[1]) | number }}, {{ (form.block[0] * form.spacing[0]) | number }}) + spaced.yw;
{% endif %}
    float slice = {{ "floor(cell * 0.5)" if form.storage.halves == 2 else "cell * " ~ form.depth | number }};
{% if form.storage.halves == 2 and not by_cell %}
    second_half = cell - slice * 2.0;
{% endif %}
{% if "weights" in readers and not es100 %}
    vec3 table = weights_slice(cell);
{% endif %}

{{ body }}
{{- finish -}}
}
