{# Softmax over as many channels as one fragment can read. #}
{% set spare = form.slices * 4 - form.channels %}
    vec3 offset = source_pixel(pixel);
{% for s in range(form.slices) %}
    vec4 in{{ s }} = source_read(source_slice({{ s | number }}, image) + offset){{ shader.slice_scale("source", s) }};
{% endfor %}
{% if spare %}
    in{{ form.slices - 1 }}.{{ "xyzw"[4 - spare:] }} = in0.{{ "x" * spare }};
{% endif %}
    vec4 tops = in0;
{% for s in range(1, form.slices) %}
    tops = max(tops, in{{ s }});
{% endfor %}
    float top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    float total = 0.0;
{% for s in range(form.slices) %}
    vec4 power{{ s }} = exp(in{{ s }} - top);
    total += dot(power{{ s }}, vec4({% for lane in range(4) %}{{ "1.0" if s * 4 + lane < form.channels else "0.0" }}{{ ", " if not loop.last else "" }}{% endfor %}));
{% endfor %}
{% for t in range(form.depth) %}
{% if form.cells == 1 %}
{% set own = "in%d" % t %}
{% else %}
{% set own = "source_read(source_slice(slice + %s, image) + offset)%s" % (t | number, shader.scaled("source", t)) %}
{% endif %}
    vec4 sum_0_0_{{ t }} = {{ "%s - top - log(total)" % own if log else "exp(%s - top) / total" % own }};
{% endfor %}
