{# A separable filter whose taps come from a table: an index and a weight a texel, one row a tap. #}
{% set piece = shader.setting("piece") %}
{% set table, unit = shader.place("taps", 0, batched=false), shader.slice_scale("taps", 0, ".xy") %}
{% macro tap(along, row) %}taps_read({{ table }} + taps_pixel(vec2(within.{{ along }}, {{ piece }}.z + {{ row }}))).xy{{ unit }}{% endmacro %}
    // {{ piece }} holds the corner of the piece and its first row in the table.
    vec2 within = pixel - {{ piece }}.xy;
{% for t in range(form.depth) %}
    {{ Place }} place{{ t }} = {{ shader.own_place("source", t) }};
    {{ Lanes }} sum_0_0_{{ t }} = {{ Lanes }}(0.0);
{% endfor %}
    for (float i = 0.0; i < {{ rows | number }}; i += 1.0) {
{% for j in range(columns) %}
        {{ shader.fence("i * %d.0 + %d.0" % (columns, j)) }}{
            vec2 row = {{ tap("y", "i") }};
            vec2 column = {{ tap("x", (rows + j) | number) }};
            {{ Place }} offset = source_pixel(floor(vec2(column.x, row.x) + 0.5));
{% for t in range(form.depth) %}
            sum_0_0_{{ t }} += row.y * column.y * source_own(place{{ t }} + offset);
{% endfor %}
        }
{% endfor %}
    }
{% for t in range(form.depth) if readers.source.scale is not none %}
    sum_0_0_{{ t }} = sum_0_0_{{ t }}{{ shader.scaled("source", t) }};
{% endfor %}
