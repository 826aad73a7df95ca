{# Any movement: stored maps name the image, channel, row and column that each element comes from. #}
{% for name in readers if name not in ("source", "weights") and name not in epilogue.after.operands %}
    vec4 {{ name }}_value = {{ name }}_read({{ name }}_slice(slice, image) + {{ name }}_pixel(pixel)){{ shader.scaled(name, 0) }};
{% if name != "gains" %}
    {{ name }}_value = floor({{ name }}_value + 0.5);
{% endif %}
{% endfor %}
    vec4 sum_0_0_0;
{% for lane in "xyzw" %}
    {
        vec2 channel = divide(channels_value.{{ lane }}, 4.0);
        vec3 at = source_slice(channel.x, divide(images_value.{{ lane }}, {{ shader.setting("batch_columns") }}.x).yx);
        vec4 texel = source_read(at + source_pixel(vec2(columns_value.{{ lane }}, rows_value.{{ lane }})));
        sum_0_0_0.{{ lane }} = channel.y < 2.0 ? (channel.y < 1.0 ? texel.x : texel.y) : (channel.y < 3.0 ? texel.z : texel.w);
    }
{% endfor %}
{% if "gains" in readers %}
    sum_0_0_0 *= gains_value;
{% endif %}
