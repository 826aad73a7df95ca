{# Ends every kernel: takes its sum_Y_X_T through activation, pooling and what follows, and stores them. #}
{% set before, after, pool = epilogue.before, epilogue.after, epilogue.pool %}
{% for t in range(form.depth) %}
    {
{% for chain in (before, after) %}
{% for name, values in chain.parameters.items() %}
        vec4 {{ name }} = {{ shader.each_channel(values, t) }};
{% endfor %}
{% endfor %}
{% if form.scale is not none %}
        vec4 gain = {{ shader.each_channel(1 / form.scale, t) }};
{% endif %}
{% for name in after.operands %}
{% set single = readers[name].channels == 1 %}
        vec3 {{ name }}_at = {{ name }}_slice({{ "0.0" if single else "slice + " ~ t | number }}, image);
{% if readers[name].scale is not none %}
        vec4 {{ name }}_scale = {{ shader.each_channel(readers[name].scale, t) }};
{% endif %}
{% endfor %}
        vec4 value;
{% for y in range(form.block[0]) %}
{% for x in range(form.block[1]) %}
{% for i in range(pool[0]) %}
{% for j in range(pool[1]) %}
{% set activated = before.applied("sum_%d_%d_%d" % (y * pool[0] + i, x * pool[1] + j, t)) %}
{% if i + j == 0 %}
        value = {{ activated }};
{% elif epilogue.mean %}
        value += {{ activated }};
{% else %}
        value = mix(value, max(value, {{ activated }}), bvec4(pooled_row{{ y * pool[0] + i }} && pooled_column{{ x * pool[1] + j }}));
{% endif %}
{% endfor %}
{% endfor %}
{% if epilogue.mean %}
        value *= {{ (1 / (pool[0] * pool[1])) | number }};
{% endif %}
{% if after.steps %}
        {
{% for name in after.operands %}
            vec4 {{ name }}_value = {{ name }}_read({{ name }}_at + {{ name }}_pixel(min(pixel + vec2({{ x | number }}, {{ y | number }}), {{ name }}_size - 1.0))){{ ".xxxx" if readers[name].channels == 1 else "" }}{{ " * " ~ name ~ "_scale" if readers[name].scale is not none else "" }};
{% endfor %}
            value = {{ after.applied("value") }};
        }
{% endif %}
{% if form.channels % 4 and form.scale is none and t == (form.slices - 1) % form.depth %}
        // A NaN in an unused lane would survive its weight of zero.
        value = mix(vec4(0.0), value, lessThan(vec4(0.0, 1.0, 2.0, 3.0) + slice * 4.0, vec4({{ (form.channels - 4 * t) | number }})));
{% endif %}
        color{{ (y * form.block[1] + x) * form.depth + t }} = encode(value{{ " * gain" if form.scale is not none else "" }});
{% endfor %}
{% endfor %}
    }
{% endfor %}
