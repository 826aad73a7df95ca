{# Collapses runs of rows or of columns: to their sum times a gain, their maximum, or their best value and its index. #}
{% set run = shader.setting("run") %}
{% set along, tap = ("y", "vec2(pixel.x, %s)") if axis == 2 else ("x", "vec2(%s, pixel.y)") %}
    // {{ run }} holds the length of a run, the gain and the last index.
    {{ Place }} place = {{ shader.own_place("source", 0) }};
    {{ Lanes }} scale = {{ Lanes }}(1.0){{ shader.scaled("source", 0) }};
    {{ Lanes }} total = {{ Lanes }}({{ "0.0" if kind == "sum" else lowest }});
    for (float i = 0.0; i < {{ length | number if length else run ~ ".x" }}; i += 1.0) {{ shader.fence("i") if es100 else "" }}{
        float index = pixel.{{ along }} * {{ run }}.x + i;
        {{ Lanes }} value = source_own(place + source_pixel({{ tap % ("min(index, %s.z)" % run) }}));
{% if kind == "sum" %}
        total += value * step(index, {{ run }}.z);
{% elif kind == "max" %}
        total = max(total, value);
{% else %}
        if (value.x > total.x) total.xy = vec2(value.x, {{ "value.y * scale.y" if readers.source.channels == 2 else "index" }});
{% endif %}
    }
{% if kind == "best" %}
    total.x *= scale.x;
    {{ Lanes }} sum_0_0_0 = total;
{% else %}
    {{ Lanes }} sum_0_0_0 = total * {{ run }}.y * scale;
{% endif %}
