{% if dialect == "es100" %}
#ifdef GL_FRAGMENT_PRECISION_HIGH
precision highp float;
precision highp sampler2D;
#else
precision mediump float;
precision mediump sampler2D;
#endif
{% elif dialect == "es300" %}
precision highp float;
precision highp int;
{% for sampler in ("sampler2D", "sampler2DArray", "usampler2D", "usampler2DArray") %}
precision highp {{ sampler }};
{% endfor %}
{% endif %}
