{# Convolution: dense, grouped or depthwise. Each weight is loaded once for the whole block of pixels, and each
   texel once for all the taps and slices that use it. #}
{% set height, width = form.block[0] * epilogue.pool[0], form.block[1] * epilogue.pool[1] %}
{% macro row(name, index, offset) %}
vec3 row{{ index }} = {{ name }}_row({{ offset }});
{%- if filter.padded[0] %} bool has_row{{ index }} = {{ offset }} >= 0.0 && {{ offset }} < {{ name }}_size.y;{% endif %}
{% endmacro %}
{# On llvmpipe a fetch is a call that spills every sum, so a row's fetches come together. A GPU's compiler
   hoists fetches until it runs out of registers, so there a few taps at a time stand in a branch of their own. #}
{% set fenced = not target.software and target.dialect != "es100" %}
{% set fences = [] %}
{% macro taps(name, weights) %}
{% set fetched = [] %}
{% set together = 1000 if target.software else 1 if shader.weights == "texture" or height * width > 1 else 3 %}
{% for i in range(weights.shape[0]) %}
{% for group in product(range(weights.shape[1]), range(weights.shape[2])) | batch(together) %}
{% set start = fetched | length %}
{% for (j, t), y, x in product(group, range(height), range(width)) if tap(i, j, y, x) not in fetched %}
{% set _ = fetched.append(tap(i, j, y, x)) %}
{% endfor %}
{% if fenced %}
{% for r, c in fetched[start:] %}
            vec4 in_{{ r }}_{{ c }} = vec4(0.0);
{% endfor %}
{% set _ = fences.append(i) %}
            if (u[1].x > -{{ fences | length | number }}) {  // always; it keeps these fetches from rising
{% endif %}
{% for r, c in fetched[start:] %}
{% set texel = "%s_read(at + row%d + column%d)" % (name, r, c) %}
{% set inside = (["has_row%d" % r] if filter.padded[0] else []) + (["has_column%d" % c] if filter.padded[1] else []) %}
            {{ "" if fenced else "vec4 " }}in_{{ r }}_{{ c }} = {{ "only(%s, %s)" % (texel, inside | join(" && ")) if inside else texel }};
{% endfor %}
{% for j, t in group %}
{% for weight in weights[i, j, t] %}
            vec4 w_{{ i }}_{{ j }}_{{ t }}_{{ loop.index0 }} = {{ weight }};
{% endfor %}
{% endfor %}
{% for (j, t), y, x in product(group, range(height), range(width)) %}
{% set w, v = "w_%d_%d_%d_" % (i, j, t), "in_%d_%d" % tap(i, j, y, x) %}
{% if filter.depthwise %}
            sum_{{ y }}_{{ x }}_{{ t }} += {{ w }}0 * {{ v }};
{% elif form.storage.halves == 2 %}
            sum_{{ y }}_{{ x }}_{{ t }} += vec2(dot({{ w }}0, {{ v }}), dot({{ w }}1, {{ v }})).xyxy;
{% else %}
            sum_{{ y }}_{{ x }}_{{ t }} += {% for lane in "xyzw"[:weights.shape[3]] %}{{ " + " if not loop.first else "" }}{{ w }}{{ loop.index0 }} * {{ v }}.{{ lane }}{% endfor %};
{% endif %}
{% endfor %}
{% if fenced %}
            }
{% endif %}
{% endfor %}
{% endfor %}
{% endmacro %}
{% include "pooled.glsl" %}
{% for t in range(form.depth) %}
{% if "partial" in readers %}
    vec3 partial{{ t }} = partial_slice(slice + {{ t | number }}, image);
{% else %}
    vec4 bias{{ t }} = {{ shader.each_channel(filter.bias, t) if filter.bias is not none else "vec4(0.0)" }};
{% endif %}
{% for y in range(height) %}
{% for x in range(width) %}
{% if "partial" in readers %}
    vec4 sum_{{ y }}_{{ x }}_{{ t }} = partial_read(partial{{ t }} + partial_pixel(pixel + vec2({{ x | number }}, {{ y | number }}))){{ shader.scaled("partial", t) }};
{% else %}
    vec4 sum_{{ y }}_{{ x }}_{{ t }} = bias{{ t }};
{% endif %}
{% endfor %}
{% endfor %}
{% endfor %}
{% for term in terms %}
{% set name = "source%d" % loop.index0 %}
{% set reach = shader.setting(name) %}
    {
        // {{ reach }} holds the first tap's offset, the first slice and the number of slices.
        vec2 corner = pixel * vec2({{ (filter.stride[1] * epilogue.pool[1]) | number }}, {{ (filter.stride[0] * epilogue.pool[0]) | number }}) + {{ reach }}.xy;
        float first = {{ reach }}.z{{ " + slice" if filter.depthwise else " + " ~ term.first ~ ".x" if term.first else "" }};
{% for c in term.columns %}
{% set offset = "corner.x + " ~ c | number %}
        vec3 column{{ c }} = {{ name }}_column({{ offset }});{% if filter.padded[1] %} bool has_column{{ c }} = {{ offset }} >= 0.0 && {{ offset }} < {{ name }}_size.x;{% endif +%}
{% endfor %}
{% if not term.rolled_rows %}
{% for r in term.rows %}
        {{ row(name, r, "corner.y + " ~ r | number) }}
{% endfor %}
{% endif %}
{% if term.looped %}
{% if filter.depthwise %}
        {
            const float s = 0.0;
{% else %}
        for (float s = 0.0; s < {{ term.slices | number if target.dialect == "es100" else reach ~ ".w" }}; s += 1.0) {
{% endif %}
            vec3 at = {{ name }}_slice(first + s * {{ filter.slice_step | number }}, image);
{% if term.rolled_rows %}
            for (float i = 0.0; i < {{ term.rolled_rows | number if target.dialect == "es100" else shader.setting(name ~ "_table") ~ ".y" }}; i += 1.0) {
{% for r in term.rows %}
            {{ row(name, r, "corner.y + i * %s + %s" % (filter.dilation[0] | number, r | number)) }}
{% endfor %}
            vec3 line = table + weights_row({{ shader.setting(name ~ "_table") }}.x + s * {{ term.rolled_rows | number }} + i);
{{ taps(name, term.weights[0]) }}
            }
{% else %}
            vec3 line = table + weights_row({{ shader.setting(name ~ "_table") }}.x + s);
{{ taps(name, term.weights[0]) }}
{% endif %}
        }
{% else %}
{% for weights in term.weights %}
        {
            vec3 at = {{ name }}_slice(first + {{ (loop.index0 * filter.slice_step) | number }}, image);
{{ taps(name, weights) }}
        }
{% endfor %}
{% endif %}
    }
{% endfor %}
