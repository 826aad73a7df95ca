{# The largest of a run of channels and its index, continuing from the pass before. #}
{% set run = shader.setting("run") %}
    // {{ run }} holds the first slice and the number of channels.
{% if "partial" in readers %}
    vec2 best = (partial_read(partial_slice(0.0, image) + partial_pixel(pixel)){{ shader.scaled("partial", 0) }}).xy;
{% else %}
    vec2 best = vec2({{ lowest }}, 0.0);
{% endif %}
    vec3 offset = source_pixel(pixel);
    vec4 value, index;
{% for s in range(count) %}
    value = source_read(source_slice({{ run }}.x + {{ s | number }}, image) + offset){{ shader.slice_scale("source", first + s) }};
    index = ({{ run }}.x + {{ s | number }}) * 4.0 + vec4(0.0, 1.0, 2.0, 3.0);
{% for lane in "xyzw" %}
    if (value.{{ lane }} > best.x && index.{{ lane }} < {{ run }}.y) best = vec2(value.{{ lane }}, index.{{ lane }});
{% endfor %}
{% endfor %}
    vec4 sum_0_0_0 = vec4(best, 0.0, 0.0);
