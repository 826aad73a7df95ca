{# Softmax over as many channels as one fragment can hold. #}
{% set spare = form.slices * 4 - form.channels %}
    {{ Place }} offset = source_pixel(pixel);
{% for s in range(form.slices) %}
    vec4 in{{ s }} = source_read({{ shader.place("source", s) }} + offset){{ shader.slice_scale("source", s) }};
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
    total += dot(exp(in{{ s }} - top), vec4({% for lane in range(4) %}{{ "1.0" if s * 4 + lane < form.channels else "0.0" }}{{ ", " if not loop.last else "" }}{% endfor %}));
{% endfor %}
{% for t in range(form.depth) %}
{% set own = "in%d" % t if form.cells == 1 and form.lanes == 4 else shader.read_own("source", t, "pixel") ~ shader.scaled("source", t) %}
    {{ Lanes }} sum_0_0_{{ t }} = {{ "%s - top - log(total)" % own if log else "exp(%s - top) / total" % own }};
{% endfor %}
