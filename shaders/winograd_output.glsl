{# Winograd's output transform. A tile with more pixels than there are draw buffers is shared between fragments. #}
{% set height, width = form.block[0] * epilogue.pool[0], form.block[1] * epilogue.pool[1] %}
{% include "pooled.glsl" %}
    vec2 band = divide(pixel.y * {{ epilogue.pool[0] | number }}, {{ vertical.shape[0] | number }});
    vec3 tile = source_pixel(vec2(x.y, band.x));
    float stride = {{ shader.setting("stride") }}.x;  // slices for each evaluation point
    vec4 bias = {{ shader.each_channel(bias, 0) }};
{% for i in range(vertical.shape[1]) %}
{% for j in range(horizontal.shape[1]) %}
    vec4 in{{ i }}_{{ j }} = source_read(tile + source_slice(slice + stride * {{ (i * horizontal.shape[1] + j) | number }}, image));
{% endfor %}
{% for x in range(width) %}
    vec4 across{{ x }}_{{ i }} = {{ combination(horizontal[x], "in%d_" % i) }};
{% endfor %}
{% endfor %}
{% for y in range(height) %}
{% for x in range(width) %}
    vec4 sum_{{ y }}_{{ x }}_0 = {{ combination(vertical[y], "across%d_" % x) }};
{% for first in range(height, vertical.shape[0], height) %}
    sum_{{ y }}_{{ x }}_0 = mix(sum_{{ y }}_{{ x }}_0, {{ combination(vertical[first + y], "across%d_" % x) }}, bvec4(band.y == {{ first | number }}));
{% endfor %}
    sum_{{ y }}_{{ x }}_0 += bias;
{% endfor %}
{% endfor %}
