{{ "attribute" if dialect == "es100" else "in" }} vec2 corner;
{% for name, length in relayed.items() %}
uniform vec4 {{ name }}[{{ length }}];
flat out vec4 flat_{{ name }}[{{ length }}];
{% endfor %}
{% if varying %}
// In GLSL ES 1.00 gl_FragCoord is mediump, which cannot count past 1,024.
uniform vec4 viewport[1];
varying vec2 fragment;
{% endif %}

void main() {
{% for name in relayed %}
    flat_{{ name }} = {{ name }};
{% endfor %}
{% if overscan %}
    // Half of a viewport twice the scissor's size. Clipping would cut the triangle in two, and the blocks
    // on the cut would be shaded twice.
    gl_Position = vec4(corner * 0.5 - 0.5, 0.0, 1.0);
{% else %}
    gl_Position = vec4(corner, 0.0, 1.0);
{% endif %}
{% if varying %}
    fragment = viewport[0].xy + (gl_Position.xy * 0.5 + 0.5) * viewport[0].zw;
{% endif %}
}
