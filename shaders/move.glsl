{# Picks each lane of one cell from any slice, pixel and source. Cells with the same pattern share the program. #}
{% if period == form.block %}
    vec2 corner = at * vec2({{ step[1] | number }}, {{ step[0] | number }});
{% else %}
    vec2 column = divide(pixel.x, {{ period[1] | number }}), row = divide(pixel.y, {{ period[0] | number }});
    vec2 corner = vec2(column.x, row.x) * vec2({{ step[1] | number }}, {{ step[0] | number }});
    float phase = row.y * {{ period[1] | number }} + column.y;
{% endif %}
{% for y, x, t in product(range(form.block[0]), range(form.block[1]), range(form.depth)) %}
    {{ Lanes }} sum_{{ y }}_{{ x }}_{{ t }} = {{ Lanes }}(0.0);
{% endfor %}
{% for (name, slice, dy, dx), uses in reads.items() %}
{% set from = shader.vector([dx, dy, slice, 0]) %}
    {{ shader.fence() }}{
        vec4 texel = {{ name }}_read({{ shader.place(name, slice, from ~ ".z") }} + {{ name }}_pixel(corner + {{ from }}.xy)){{ shader.slice_scale(name, slice) }};
{% for (phase, t), (made, picked) in uses.items() %}
{% if period == form.block %}
        sum_{{ phase // period[1] }}_{{ phase % period[1] }}_{{ t }}.{{ made }} = texel.{{ picked }};
{% else %}
        {{ "if (phase == %d.0) " % phase if varied else "" }}sum_0_0_{{ t }}.{{ made }} = texel.{{ picked }};
{% endif %}
{% endfor %}
    }
{% endfor %}
