{# A separable filter whose taps come from a table: an index and a weight a texel, one row a tap. #}
{% set piece = shader.setting("piece") %}
    // {{ piece }} holds the corner of the piece and its first row in the table.
    vec2 within = pixel - {{ piece }}.xy;
    vec3 tables = taps_slice(0.0, vec2(0.0));
    vec2 unit = (vec4(1.0){{ shader.slice_scale("taps", 0) }}).xy;
{% for t in range(form.depth) %}
    vec3 at{{ t }} = source_slice(slice + {{ t | number }}, image);
    vec4 sum_0_0_{{ t }} = vec4(0.0);
{% endfor %}
{% for j in range(columns) %}
    vec2 tap{{ j }} = taps_read(tables + taps_pixel(vec2(within.x, {{ piece }}.z + {{ (rows + j) | number }}))).xy * unit;
    vec3 column{{ j }} = source_column(floor(tap{{ j }}.x + 0.5));
{% endfor %}
    for (float i = 0.0; i < {{ rows | number }}; i += 1.0) {
        vec2 tap = taps_read(tables + taps_pixel(vec2(within.y, {{ piece }}.z + i))).xy * unit;
        vec3 row = source_row(floor(tap.x + 0.5));
{% for t in range(form.depth) %}
        sum_0_0_{{ t }} += tap.y * ({% for j in range(columns) %}{{ " + " if j else "" }}tap{{ j }}.y * source_read(at{{ t }} + row + column{{ j }}){% endfor %});
{% endfor %}
    }
{% for t in range(form.depth) if readers.source.scale is not none %}
    sum_0_0_{{ t }} = sum_0_0_{{ t }}{{ shader.scaled("source", t) }};
{% endfor %}
