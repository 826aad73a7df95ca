{# Any movement: stored maps name the texel, and the layer and lane, that each element comes from. #}
{% for name in ("columns", "rows", "lanes") %}
    {{ Lanes }} {{ name }}_value = floor({{ shader.read_own(name, 0, "pixel") }}{{ shader.scaled(name, 0) }} + 0.5);
{% endfor %}
    {{ Lanes }} sum_0_0_0 = {{ Lanes }}(0.0);
{% for lane in "xyzw"[:form.lanes] %}
    {{ shader.fence() }}{
        float layer = floor(lanes_value.{{ lane }} * 0.25), lane = lanes_value.{{ lane }} - layer * 4.0;
        vec2 texel = (vec2(columns_value.{{ lane }}, rows_value.{{ lane }}) + 0.5) * {{ "vec2(source_pitch.x, source_texel.y)" if readers.source.woven else "source_texel" }};
        vec4 slice = source_read({{ "texel" if es100 else "vec3(texel, layer)" }});
        sum_0_0_0.{{ lane }} = lane < 2.0 ? (lane < 1.0 ? slice.x : slice.y) : (lane < 3.0 ? slice.z : slice.w);
    }
{% endfor %}
{% if "gains" in readers %}
    {{ shader.fence() }}sum_0_0_0 *= {{ shader.read_own("gains", 0, "pixel") }}{{ shader.scaled("gains", 0) }};
{% endif %}
