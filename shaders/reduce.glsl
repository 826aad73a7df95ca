{# Collapses runs of rows or of columns: to their sum times a gain, their maximum, or their best value and its index. #}
{% set run = shader.setting("run") %}
{% set along, line, other = ("y", "row", "column") if axis == 2 else ("x", "column", "row") %}
    // {{ run }} holds the length of a run and the gain.
    vec3 line = source_slice(slice, image) + source_{{ other }}(pixel.{{ "x" if axis == 2 else "y" }});
    vec4 scale = vec4(1.0){{ shader.scaled("source", 0) }};
    vec4 total = vec4({{ "0.0" if kind == "sum" else lowest }});
    for (float i = 0.0; i < {{ length | number if length else run ~ ".x" }}; i += 1.0) {
        float index = pixel.{{ along }} * {{ run }}.x + i;
        vec4 value = source_read(line + source_{{ line }}(min(index, source_size.{{ along }} - 1.0)));
{% if kind == "sum" %}
        total += only(value, index < source_size.{{ along }});
{% elif kind == "max" %}
        total = max(total, value);
{% else %}
        if (value.x > total.x) total.xy = vec2(value.x, {{ "value.y * scale.y" if readers.source.channels == 2 else "index" }});
{% endif %}
    }
{% if kind == "best" %}
    vec4 sum_0_0_0 = vec4(total.x * scale.x, total.y, 0.0, 0.0);
{% else %}
    vec4 sum_0_0_0 = total * {{ run }}.y * scale;
{% endif %}
