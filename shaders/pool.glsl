{# Max or mean pooling of any window. #}
{% set window, gaps = "vec2(%d.0, %d.0)" % kernel[::-1], "vec2(%d.0, %d.0)" % dilation[::-1] %}
    vec2 corner = pixel * vec2({{ stride[1] | number }}, {{ stride[0] | number }}) - {{ shader.setting("padding") }}.xy;
{% for t in range(form.depth) %}
    {{ Place }} place{{ t }} = {{ shader.own_place("source", t) }};
    {{ Lanes }} sum_0_0_{{ t }} = {{ Lanes }}({{ "0.0" if kind == "mean" else lowest }});
{% endfor %}
    for (float i = 0.0; i < {{ kernel[0] | number }}; i += 1.0) {
        for (float j = 0.0; j < {{ kernel[1] | number }}; j += 1.0) {{ shader.fence("i * %d.0 + j" % kernel[1]) if es100 else "" }}{
            vec2 tap = corner + vec2(j, i) * {{ gaps }};
            {{ Place }} offset = source_pixel(tap);
            {{ "float" if es100 else "bool" }} inside = source_has(tap);
{% for t in range(form.depth) %}
{% if kind == "mean" %}
            sum_0_0_{{ t }} += only(source_own(place{{ t }} + offset), inside);
{% else %}
            sum_0_0_{{ t }} = max(sum_0_0_{{ t }}, only(source_own(place{{ t }} + offset), inside) + (1.0 - float(inside)) * {{ lowest }});
{% endif %}
{% endfor %}
        }
    }
{% if kind == "mean" %}
    // The first tap that counts, and the one after the last.
    vec4 ends = clamp(ceil(({{ shader.setting("counted") }} - corner.xyxy - 0.5) / {{ gaps }}.xyxy), vec4(0.0), {{ window }}.xyxy);
    float count = (ends.z - ends.x) * (ends.w - ends.y);
{% endif %}
{% for t in range(form.depth) %}
    sum_0_0_{{ t }} = sum_0_0_{{ t }}{{ " / count" if kind == "mean" else "" }}{{ shader.scaled("source", t) }};
{% endfor %}
