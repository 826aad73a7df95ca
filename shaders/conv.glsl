{# Convolution: dense, grouped or depthwise. Each weight is loaded once for the whole block of pixels, and each
   texel once for all the taps and slices that use it. #}
{% set height, width = form.block[0] * epilogue.pool[0], form.block[1] * epilogue.pool[1] %}
{% set Texel, read = (Lanes, "own") if filter.depthwise else ("vec4", "read") %}
{% macro row(name, index, offset) %}
vec3 row{{ index }} = {{ name }}_row({{ offset }});
{%- if filter.padded[0] %} bool has_row{{ index }} = {{ offset }} >= 0.0 && {{ offset }} < {{ name }}_size.y;{% endif %}
{% endmacro %}
{# ES 2.0 GPUs have no registers to spare for the places of rows and columns. #}
{% macro texel(name, place, r, c) %}
{% if es100 %}
{% set tap = "corner + vec2(%s, %s)" % (c | number, r | number) %}
{% set offset, inside = "%s_pixel(%s)" % (name, tap), ["%s_has(%s)" % (name, tap)] if true in filter.padded else [] %}
{% else %}
{% set offset = "row%d + column%d" % (r, c) %}
{% set inside = (["has_row%d" % r] if filter.padded[0] else []) + (["has_column%d" % c] if filter.padded[1] else []) %}
{% endif %}
{% set value = "%s_%s(%s + %s)" % (name, read, place, offset) %}
{{ "only(%s, %s)" % (value, inside | join(" && ")) if inside else value -}}
{% endmacro %}
{# On llvmpipe a fetch is a call that spills every sum, so a row's fetches come together. On a GPU only a few
   taps stand within one fence. #}
{% macro taps(name, place, weights) %}
{% set fetched = [] %}
{% set together = 1000 if target.software else 1 if es100 or shader.weights == "texture" or height * width > 1 else 3 %}
{% set outlives = shader.fenced and height * width * form.depth > 1 %}
{% for i in range(weights.shape[0]) %}
{% for group in product(range(weights.shape[1]), range(weights.shape[2])) | batch(together) %}
{% set start = fetched | length %}
{% for (j, t), y, x in product(group, range(height), range(width)) if tap(i, j, y, x) not in fetched %}
{% set _ = fetched.append(tap(i, j, y, x)) %}
{% endfor %}
{% for r, c in fetched[start:] if outlives %}
            {{ Texel }} in_{{ r }}_{{ c }} = {{ Texel }}(0.0);
{% endfor %}
{% if shader.fenced %}
            {{ shader.fence() }}{
{% endif %}
{% for r, c in fetched[start:] %}
            {{ "" if outlives else Texel ~ " " }}in_{{ r }}_{{ c }} = {{ texel(name, place, r, c) }};
{% endfor %}
{% for j, t in group %}
{% for weight in weights[i, j, t] %}
            vec4 w_{{ i }}_{{ j }}_{{ t }}_{{ loop.index0 }} = {{ weight }};
{% endfor %}
{% endfor %}
{% for (j, t), y, x in product(group, range(height), range(width)) %}
{% set w, v = "w_%d_%d_%d_" % (i, j, t), "in_%d_%d" % tap(i, j, y, x) %}
{% if filter.depthwise %}
            sum_{{ y }}_{{ x }}_{{ t }} += {{ w }}0{{ ".xy" if form.lanes == 2 else "" }} * {{ v }};
{% elif form.lanes == 2 %}
            sum_{{ y }}_{{ x }}_{{ t }} += vec2(dot({{ w }}0, {{ v }}), dot({{ w }}1, {{ v }}));
{% else %}
            sum_{{ y }}_{{ x }}_{{ t }} += {% for lane in "xyzw"[:weights.shape[3]] %}{{ " + " if not loop.first else "" }}{{ w }}{{ loop.index0 }} * {{ v }}.{{ lane }}{% endfor %};
{% endif %}
{% endfor %}
{% if shader.fenced %}
            }
{% endif %}
{% endfor %}
{% endfor %}
{% endmacro %}
{% include "pooled.glsl" %}
{% for t in range(form.depth) %}
{% if "partial" not in readers %}
    {{ Lanes }} bias{{ t }} = {{ shader.each_channel(filter.bias, t) if filter.bias is not none else Lanes ~ "(0.0)" }};
{% endif %}
{% for y, x in product(range(height), range(width)) %}
{% if "partial" in readers %}
    {{ Lanes }} sum_{{ y }}_{{ x }}_{{ t }} = {{ shader.read_own("partial", t, "pixel + vec2(%d.0, %d.0)" % (x * form.spacing[1], y * form.spacing[0])) }}{{ shader.scaled("partial", t) }};
{% else %}
    {{ Lanes }} sum_{{ y }}_{{ x }}_{{ t }} = bias{{ t }};
{% endif %}
{% endfor %}
{% endfor %}
{% for term in terms %}
{% set name = "source%d" % loop.index0 %}
{% set reach = shader.setting(name) %}
    {
        // {{ reach }} holds the first tap's offset, the first slice and the number of slices.
        vec2 corner = pixel * vec2({{ (filter.stride[1] * epilogue.pool[1]) | number }}, {{ (filter.stride[0] * epilogue.pool[0]) | number }}) + {{ reach }}.xy;
{% if not es100 %}
        float first = {{ reach }}.z{{ " + slice" if filter.depthwise else " + " ~ shader.vector(term.firsts.reshape(-1, 1)) ~ ".x" if filter.groups > 1 else "" }};
{% for c in term.columns %}
{% set offset = "corner.x + " ~ c | number %}
        vec3 column{{ c }} = {{ name }}_column({{ offset }});{% if filter.padded[1] %} bool has_column{{ c }} = {{ offset }} >= 0.0 && {{ offset }} < {{ name }}_size.x;{% endif +%}
{% endfor %}
{% for r in term.rows if not term.rolled %}
        {{ row(name, r, "corner.y + " ~ r | number) }}
{% endfor %}
{% endif %}
{% if shader.looped %}
{% set table = shader.setting(name ~ "_table") %}
        // {{ table }} holds the first row of the weights and the filter's height.
{% if filter.depthwise %}
        {
            const float s = 0.0;
{% else %}
        for (float s = 0.0; s < {{ reach }}.w; s += 1.0) {
{% endif %}
            vec3 place = {{ name }}_slice(first + s * {{ filter.slice_step | number }});
{% if term.rolled %}
            for (float i = 0.0; i < {{ table }}.y; i += 1.0) {
{% for r in term.rows %}
            {{ row(name, r, "corner.y + i * %s + %s" % (filter.dilation[0] | number, r | number)) }}
{% endfor %}
            vec3 line = table + weights_row({{ table }}.x + s * {{ table }}.y + i);
{{ taps(name, "place", term.weights[0]) }}
            }
{% else %}
            vec3 line = table + weights_row({{ table }}.x + s);
{{ taps(name, "place", term.weights[0]) }}
{% endif %}
        }
{% else %}
{% for weights in term.weights %}
        {
{% if es100 %}
{{ taps(name, shader.own_place(name, 0) if filter.depthwise else shader.place(name, term.firsts + term.slice + loop.index0), weights) -}}
{% else %}
            vec3 place = {{ name }}_slice(first + {{ (loop.index0 * filter.slice_step) | number }});
{{ taps(name, "place", weights) -}}
{% endif %}
        }
{% endfor %}
{% endif %}
    }
{% endfor %}
