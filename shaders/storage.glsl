{# Texels to channels, and back. The encodings are described in compiler/storage.py. #}

{% macro decode(storage, texel, highp) %}
{% if storage.kind == "bits32" %}
    return uintBitsToFloat({{ texel }});
{% elif storage.kind == "bits16" %}
    uvec4 bits = {{ texel }};
    return vec4(unpackHalf2x16(bits.x | bits.y << 16), unpackHalf2x16(bits.z | bits.w << 16));
{% elif storage.kind == "byte" and storage.signed %}
    return {{ texel }} - {{ (storage.zero / storage.levels) | number }};
{% elif storage.kind == "word" and highp %}
    vec4 bytes = {{ texel }};
    return bytes.xz * {{ (255 / 256) | number }} + (bytes.yw * {{ (255 / storage.levels) | number }} - {{ (storage.zero / storage.levels) | number }});
{% elif storage.halves == 2 %}
    vec4 bytes = floor({{ texel }} * 255.0 + 0.5);
{% if storage.kind == "sliding" %}
    vec2 shift = floor(bytes.yw * {{ (1 / storage.radix) | number }});
    bytes.yw -= shift * {{ storage.radix | number }};
{% endif %}
    vec2 pair = bytes.xz * {{ (1 / 256) | number }} + (bytes.yw * {{ (1 / storage.levels) | number }} - {{ (storage.zero / storage.levels) | number }});
    return pair{{ " * exp2(-shift)" if storage.kind == "sliding" else "" }};
{% else %}
    return {{ texel }};
{% endif %}
{% endmacro %}

{% macro encode(storage) %}
{% if storage.half %}
    // Rounded to the nearest fp16 number: a driver may truncate, and that bias adds up over the layers.
    value = uintBitsToFloat((floatBitsToUint(value) + 0x1000u) & 0xffffe000u);
{% endif %}
{% if storage.kind == "bits32" %}
    return floatBitsToUint(value);
{% elif storage.kind == "bits16" %}
    uint first = packHalf2x16(value.xy), second = packHalf2x16(value.zw);
    return uvec4(first & 0xffffu, first >> 16, second & 0xffffu, second >> 16);
{% elif storage.kind == "byte" and storage.signed %}
    return value + {{ (storage.zero / storage.levels) | number }};
{% elif storage.halves == 2 %}
{% if storage.kind == "sliding" %}
    // A small sum is shifted up until it fills the code.
    vec2 shift = clamp(floor(-1.05 - log2(max(abs(value), 0.0001))), 0.0, {{ [256 // storage.radix - 1, 10] | min | number }});
    value *= exp2(shift);
{% endif %}
    vec2 code = clamp(floor(value * {{ storage.levels | number }} + 0.5) + {{ storage.zero | number }}, 0.0, {{ storage.top | number }});
    vec2 high = floor(code * {{ (1 / storage.radix) | number }});
    vec2 low = code - high * {{ storage.radix | number }}{{ " + shift * " ~ storage.radix | number if storage.kind == "sliding" else "" }};
    return vec4(high, low).xzyw * {{ (1 / 255) | number }};
{% else %}
    return value;
{% endif %}
{% endmacro %}
