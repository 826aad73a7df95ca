{# Max or mean pooling of any window. #}
{% set counted = shader.setting("counted") if kind == "mean" else "" %}
    vec2 corner = pixel * vec2({{ stride[1] | number }}, {{ stride[0] | number }}) - {{ shader.setting("padding") }}.xy;
{% for t in range(form.depth) %}
    vec3 at{{ t }} = source_slice(slice + {{ t | number }}, image);
    vec4 sum_0_0_{{ t }} = vec4({{ "0.0" if kind == "mean" else lowest }});
{% endfor %}
    float count = 0.0;
    for (float i = 0.0; i < {{ kernel[0] | number }}; i += 1.0) {
        for (float j = 0.0; j < {{ kernel[1] | number }}; j += 1.0) {
            vec2 tap = corner + vec2(j, i) * vec2({{ dilation[1] | number }}, {{ dilation[0] | number }});
            bool inside = all(greaterThanEqual(tap, vec2(0.0))) && all(lessThan(tap, source_size));
            vec3 offset = source_pixel(tap);
{% if kind == "mean" %}
            count += float(all(greaterThanEqual(tap, {{ counted }}.xy)) && all(lessThan(tap, {{ counted }}.zw)));
{% endif %}
{% for t in range(form.depth) %}
{% if kind == "mean" %}
            sum_0_0_{{ t }} += only(source_read(at{{ t }} + offset), inside);
{% else %}
            sum_0_0_{{ t }} = max(sum_0_0_{{ t }}, only(source_read(at{{ t }} + offset), inside) + (inside ? 0.0 : {{ lowest }}));
{% endif %}
{% endfor %}
        }
    }
{% for t in range(form.depth) %}
    sum_0_0_{{ t }} = sum_0_0_{{ t }}{{ " / count" if kind == "mean" else "" }}{{ shader.scaled("source", t) }};
{% endfor %}
