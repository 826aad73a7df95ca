{# Ends every kernel: takes its sum_Y_X_T through activation, pooling and what follows, and stores them. #}
{% set before, after, pool = epilogue.before, epilogue.after, epilogue.pool %}
{% for t in range(form.depth) %}
    {
{% for chain in (before, after) %}
{% for name, values in chain.parameters.items() %}
        {{ Lanes }} {{ name }} = {{ shader.each_channel(values, t) }};
{% endfor %}
{% endfor %}
{% if form.scale is not none %}
        {{ Lanes }} gain = {{ shader.each_channel(1 / form.scale, t) }};
{% endif %}
{% for name in after.operands %}
        {{ Place }} {{ name }}_at = {{ shader.place(name, 0) if readers[name].channels == 1 else shader.own_place(name, t) }};
{% if readers[name].scale is not none %}
        {{ Lanes }} {{ name }}_scale = {{ shader.each_channel(readers[name].scale, t) }};
{% endif %}
        {{ Lanes }} {{ name }}_value = {{ Lanes }}(0.0);
{% endfor %}
        {{ Lanes }} value;
{% for y, x in product(range(form.block[0]), range(form.block[1])) %}
{% for i, j in product(range(pool[0]), range(pool[1])) %}
{% set activated = before.applied("sum_%d_%d_%d" % (y * pool[0] + i, x * pool[1] + j, t)) %}
{% if i + j == 0 %}
        value = {{ activated }};
{% elif epilogue.mean %}
        value += {{ activated }};
{% else %}
        value = mix(value, max(value, {{ activated }}), b{{ Lanes }}(pooled_row{{ y * pool[0] + i }} && pooled_column{{ x * pool[1] + j }}));
{% endif %}
{% endfor %}
{% if epilogue.mean %}
        value *= {{ (1 / (pool[0] * pool[1])) | number }};
{% endif %}
{% for name in after.operands %}
{% set where = "%s_at + %s_pixel(min(pixel + vec2(%d.0, %d.0), %s_size - 1.0))" % (name, name, x * form.spacing[1], y * form.spacing[0], name) %}
{% set read = "%s(%s_read(%s).x)" % (Lanes, name, where) if readers[name].channels == 1 else "%s_own(%s)" % (name, where) %}
        {{ shader.fence() if es100 else "" }}{{ name }}_value = {{ read }}{{ " * " ~ name ~ "_scale" if readers[name].scale is not none else "" }};
{% endfor %}
{% if after.steps %}
        value = {{ after.applied("value") }};
{% endif %}
{% if form.channels % 4 and form.scale is none and t == (form.slices - 1) % form.depth %}
        // A NaN in an unused lane would survive its weight of zero.
        value = mix(vec4(0.0), value, lessThan(vec4(0.0, 1.0, 2.0, 3.0) + slice * 4.0, vec4({{ (form.channels - 4 * t) | number }})));
{% endif %}
        color{{ (y * form.block[1] + x) * form.depth + t }} = encode(value{{ " * gain" if form.scale is not none else "" }});
{% endfor %}
    }
{% endfor %}
