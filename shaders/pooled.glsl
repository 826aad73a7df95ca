{# For kernels that fuse a max pool: which convolved pixels exist, since a last window may hang over the edge. #}
{% if epilogue.pool != (1, 1) and not epilogue.mean %}
{% set size = shader.setting("convolved") %}
{% for y in range(form.block[0] * epilogue.pool[0]) %}
    bool pooled_row{{ y }} = pixel.y * {{ epilogue.pool[0] | number }} + {{ y | number }} < {{ size }}.y;
{% endfor %}
{% for x in range(form.block[1] * epilogue.pool[1]) %}
    bool pooled_column{{ x }} = pixel.x * {{ epilogue.pool[1] | number }} + {{ x | number }} < {{ size }}.x;
{% endfor %}
{% endif %}
