{# Picks each lane of one cell from any slice, pixel and source. Cells with the same pattern share the program. #}
{% if period == form.block %}
    vec2 corner = vec2(x.y, y.y) * vec2({{ step[1] | number }}, {{ step[0] | number }});
{% else %}
    vec2 column = divide(pixel.x, {{ period[1] | number }}), row = divide(pixel.y, {{ period[0] | number }});
    vec2 corner = vec2(column.x, row.x) * vec2({{ step[1] | number }}, {{ step[0] | number }});
    float phase = row.y * {{ period[1] | number }} + column.y;
{% endif %}
{% for name, slice, dy, dx in reads %}
{% set place = shader.vector([dx, dy, slice, 0]) %}
    vec4 in{{ loop.index0 }} = {{ name }}_read({{ name }}_slice({{ place }}.z, image) + {{ name }}_pixel(corner + {{ place }}.xy)){{ shader.slice_scale(name, slice) }};
{% endfor %}
{% for t in range(form.depth) %}
{% if period == form.block %}
{% for picks in lanes %}
    vec4 sum_{{ loop.index0 // period[1] }}_{{ loop.index0 % period[1] }}_{{ t }} = {{ picks[t] }};
{% endfor %}
{% else %}
    vec4 sum_0_0_{{ t }} = {{ lanes[0][t] }};
{% for picks in lanes %}
{% if picks[t] != lanes[0][t] %}
    if (phase == {{ loop.index0 | number }}) sum_0_0_{{ t }} = {{ picks[t] }};
{% endif %}
{% endfor %}
{% endif %}
{% endfor %}
