{# The pointwise functions that a program uses, and its fused chains of them. #}
{% set largest = "80.0" if target.highp else "10.0" %}
{% if "relu" in used %}
vec4 f_relu(vec4 x) { return max(x, 0.0); }
{% endif %}
{% if "sigmoid" in used %}
vec4 f_sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, {{ largest }}))); }
{% endif %}
{% if "tanh" in used %}
vec4 f_tanh(vec4 x) { return 1.0 - 2.0 / (1.0 + exp(min(2.0 * x, {{ largest }}))); }
{% endif %}
{% if "softplus" in used %}
vec4 f_softplus(vec4 x) { return max(x, 0.0) + log(1.0 + exp(-abs(x))); }
{% endif %}
{% if "prelu" in used %}
vec4 f_prelu(vec4 x, vec4 slope) { return max(x, 0.0) + slope * min(x, 0.0); }
{% endif %}
{% if "elu" in used %}
vec4 f_elu(vec4 x, vec4 alpha) { return max(x, 0.0) + alpha * (exp(min(x, 0.0)) - 1.0); }
{% endif %}
{% if "erf" in used %}
// Abramowitz and Stegun 7.1.26, within 1.5e-7.
vec4 f_erf(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
    vec4 tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1.0 - tail * exp(-x * x));
}
{% endif %}
{% if "pow" in used %}
// GLSL leaves pow undefined for a base of zero or less.
float f_pow(float x, float y) {
    if (x == 0.0) return y == 0.0 ? 1.0 : y > 0.0 ? 0.0 : 1.0 / x;
    if (x < 0.0 && y != floor(y)) return sqrt(x);
    return pow(abs(x), y) * (x < 0.0 && mod(y, 2.0) == 1.0 ? -1.0 : 1.0);
}
vec4 f_pow(vec4 x, vec4 y) { return vec4(f_pow(x.x, y.x), f_pow(x.y, y.y), f_pow(x.z, y.z), f_pow(x.w, y.w)); }
{% endif %}
{% for chain in chains if chain.steps %}
vec4 {{ chain.name }}(vec4 x{% for name in chain.arguments %}, vec4 {{ name }}{% endfor %}) {
{% for expression in chain.steps %}
    vec4 v{{ loop.index0 }} = {{ expression }};
{% endfor %}
{% if chain.risky and target.dialect != "es100" %}
    // max, min and exp would turn a NaN into a number.
    bvec4 lost = isnan({% for step in chain.risky %}{{ " + " if not loop.first else "" }}abs(v{{ step }}){% endfor %});
    return mix(v{{ chain.steps | length - 1 }}, vec4(uintBitsToFloat(0x7fc00000u)), lost);
{% else %}
    return v{{ chain.steps | length - 1 }};
{% endif %}
}
{% endfor %}
