{# Reads a map as it is, or gives zeros. The epilogue does the work. #}
{% for t in range(form.depth) %}
{% if "source" in readers %}
    vec4 sum_0_0_{{ t }} = source_read(source_slice(slice + {{ t | number }}, image) + source_pixel(pixel)){{ shader.scaled("source", t) }};
{% else %}
    vec4 sum_0_0_{{ t }} = vec4(0.0);
{% endif %}
{% endfor %}
