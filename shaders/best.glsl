{# The largest of a run of channels and its index, continuing from the pass before. #}
{% set run = shader.setting("run") %}
    // {{ run }} holds the first slice.
{% if "partial" in readers %}
    {{ Lanes }} sum_0_0_0 = {{ shader.read_own("partial", 0, "pixel") }}{{ shader.scaled("partial", 0) }};
{% else %}
    {{ Lanes }} sum_0_0_0 = {{ Lanes }}({{ lowest }});
{% endif %}
{% for s in range(first, first + count) %}
    {{ shader.fence() }}{
        vec4 value = source_read({{ shader.place("source", s, "%s.x + %d.0" % (run, loop.index0)) }} + source_pixel(pixel)){{ shader.slice_scale("source", s) }};
        float index = ({{ run }}.x + {{ loop.index0 | number }}) * 4.0;
{% for lane in "xyzw"[:readers.source.channels - 4 * s] %}
        if (value.{{ lane }} > sum_0_0_0.x) sum_0_0_0.xy = vec2(value.{{ lane }}, index + {{ loop.index0 | number }});
{% endfor %}
    }
{% endfor %}
