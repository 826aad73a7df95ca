{# One axis of Winograd's input transform: a tile's taps in, one layer for each evaluation point out. #}
{% set along, other = ("y", "column") if axis == 0 else ("x", "row") %}
{% set reach = shader.setting("reach") %}
    // {{ reach }} holds the padding and the first cell of this source.
    vec2 tiles = {{ "divide(pixel.%s, %d.0)" % (along, dilation) if dilation > 1 else "vec2(pixel.%s, 0.0)" % along }};
    float start = tiles.x * {{ (tile * dilation) | number }} + tiles.y - {{ reach }}.x;
    vec3 line = source_slice(cell - {{ reach }}.y) + source_{{ other }}(pixel.{{ "x" if axis == 0 else "y" }});
{% for i in range(matrix.shape[1]) %}
{% set offset = "start + " ~ (i * dilation) | number %}
    vec4 in{{ i }} = only(source_read(line + source_{{ "row" if axis == 0 else "column" }}({{ offset }})), {{ offset }} >= 0.0 && {{ offset }} < source_size.{{ along }});
{% endfor %}
{% for factors in matrix %}
    vec4 sum_0_0_{{ loop.index0 }} = {{ combination(factors, "in") }};
{% endfor %}
