{# Winograd's output transform. A tile with more pixels than there are draw buffers is shared between fragments. #}
{% set height, width = form.block[0] * epilogue.pool[0], form.block[1] * epilogue.pool[1] %}
{% include "pooled.glsl" %}
{% set products = shader.setting("products") %}
    // {{ products }} holds their first slice and their first row of tiles. Each point has a row of cells.
    vec2 down_spaced = divide(at.y, {{ form.spacing[0] | number }}), share = divide(down_spaced.x * {{ height | number }}, {{ vertical.shape[0] | number }});
    float tile_row = share.x * {{ form.spacing[0] | number }} + down_spaced.y - {{ products }}.y;
    vec3 tile = source_slice(slice - {{ products }}.x) + source_pixel(vec2(at.x, tile_row));
    vec3 next = vec3(0.0, source_pitch.y, 0.0);
    vec4 bias = {{ shader.each_channel(bias, 0) }};
{% for i in range(vertical.shape[1]) %}
{% for j in range(horizontal.shape[1]) %}
    vec4 in{{ i }}_{{ j }} = source_read(tile + next * {{ (i * horizontal.shape[1] + j) | number }});
{% endfor %}
{% for x in range(width) %}
    vec4 across{{ x }}_{{ i }} = {{ combination(horizontal[x], "in%d_" % i) }};
{% endfor %}
{% endfor %}
{% for y in range(height) %}
{% for x in range(width) %}
    vec4 sum_{{ y }}_{{ x }}_0 = {{ combination(vertical[y], "across%d_" % x) }};
{% for first in range(height, vertical.shape[0], height) %}
    sum_{{ y }}_{{ x }}_0 = mix(sum_{{ y }}_{{ x }}_0, {{ combination(vertical[first + y], "across%d_" % x) }}, bvec4(share.y == {{ first | number }}));
{% endfor %}
    sum_{{ y }}_{{ x }}_0 += bias;
{% endfor %}
{% endfor %}
