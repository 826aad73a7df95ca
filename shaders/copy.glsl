{# Reads a map as it is, or gives zeros. The epilogue does the work. #}
{% for t in range(form.depth) %}
    {{ Lanes }} sum_0_0_{{ t }} = {{ shader.read_own("source", t, "pixel") ~ shader.scaled("source", t) if "source" in readers else Lanes ~ "(0.0)" }};
{% endfor %}
