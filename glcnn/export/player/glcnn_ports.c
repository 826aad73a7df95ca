/* Moves inputs into their textures, and outputs out of theirs. */
#include <stdint.h>
#include <string.h>

#include "glcnn_internal.h"

#define TEXTURE_EXTERNAL 0x8D65

size_t glcnn_count(const glcnn_port *port) {
    return (size_t)port->batch * (size_t)port->channels * (size_t)port->height * (size_t)port->width;
}

static glcnn_format format_of(const glcnn *net, const glcnn_region *region) {
    return net->plan->textures[region->texture].format;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* By its bits, so that it survives -ffast-math. */
static int is_finite(float value) { return (bits_of(value) & 0x7f800000u) != 0x7f800000u; }

/* For magnitudes up to 65504. Rounds to the nearest, ties to even. */
static uint16_t to_half(float value) {
    uint32_t bits = bits_of(value), size = bits & 0x7fffffffu;
    uint32_t half = size < 0x38800000u ? bits_of(float_of(size) + 0.5f) - bits_of(0.5f)
                                       : (size - 0x38000000u + 0xfffu + (size >> 13 & 1)) >> 13;
    return (uint16_t)((bits >> 16 & 0x8000u) | half);
}

static float from_half(uint32_t half) {
    uint32_t size = half & 0x7fffu;
    float value = size < 0x400u ? (float)size / 16777216.0f
                                : float_of((size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u));
    return half & 0x8000u ? -value : value;
}

/* Where row `y` of one channel of one image starts in its region, in components. */
static size_t row_start(const glcnn_port *port, int image, int channel, int y) {
    int lanes = port->encoding == GLCNN_WORD ? 2 : 4;
    const glcnn_slice *slice = &port->slices[channel / lanes];
    const glcnn_rect *rect = &port->regions[slice->region].rect;
    size_t row = (size_t)(slice->y - rect->y + image / port->columns * port->height + y);
    size_t column = (size_t)(slice->x - rect->x + image % port->columns * port->width);
    return (row * (size_t)rect->width + column) * 4 + (size_t)(channel % lanes * (4 / lanes));
}

static int encode_row(const glcnn_port *port, glcnn_format format, int channel, const float *values, void *texels,
                      size_t at) {
    float limit = format == GLCNN_RGBA16F || format == GLCNN_RGBA16UI ? 65504.0f : 3.4028234e38f;
    int x, fits = 1;
    for (x = 0; x < port->width; x++) fits &= (bits_of(values[x]) & 0x7fffffffu) <= bits_of(limit);
    if (!fits) return 0;
    if (format == GLCNN_RGBA8) {
        unsigned char *bytes = (unsigned char *)texels + at;
        int word = port->encoding == GLCNN_WORD;
        float top = word ? 256.0f * (float)port->radix - 1 : 255.0f;
        float scale = port->scale[channel] != 0 ? port->scale[channel] : 1, offset = port->offset[channel];
        for (x = 0; x < port->width; x++, bytes += 4) {
            float exact = (values[x] - offset) / scale;
            unsigned code = (unsigned)((exact < 0 ? 0 : exact > top ? top : exact) + 0.5f);
            bytes[0] = (unsigned char)(word ? code / (unsigned)port->radix : code);
            if (word) bytes[1] = (unsigned char)(code % (unsigned)port->radix);
        }
    } else if (format == GLCNN_RGBA32F || format == GLCNN_RGBA32UI) {
        for (x = 0; x < port->width; x++, at += 4) ((float *)texels)[at] = values[x];
    } else {
        for (x = 0; x < port->width; x++, at += 4) ((uint16_t *)texels)[at] = to_half(values[x]);
    }
    return 1;
}

static int decode_row(const glcnn_port *port, glcnn_format format, int channel, float *values, const void *texels,
                      size_t at) {
    int x, finite = 1;
    if (format == GLCNN_RGBA8) {
        const unsigned char *bytes = (const unsigned char *)texels + at;
        int word = port->encoding == GLCNN_WORD;
        float scale = port->scale[channel], offset = port->offset[channel];
        for (x = 0; x < port->width; x++, bytes += 4)
            values[x] = offset + scale * (float)(word ? bytes[0] * port->radix + bytes[1] : bytes[0]);
        return 1;
    }
    for (x = 0; x < port->width; x++, at += 4) {
        values[x] = format == GLCNN_RGBA16UI ? from_half(((const uint32_t *)texels)[at]) : ((const float *)texels)[at];
        finite &= is_finite(values[x]);
    }
    return finite;
}

/* Converts every row that lies in one region: from `source` into the staging buffer, or from that into `result`. */
static int convert(glcnn *net, const glcnn_port *port, int region, const float *source, float *result) {
    glcnn_format format = format_of(net, &port->regions[region]);
    int lanes = port->encoding == GLCNN_WORD ? 2 : 4, image, slice, channel, y, good = 1;
    for (slice = 0; slice < port->slice_count; slice++) {
        if (port->slices[slice].region != region) continue;
        for (image = 0; image < port->batch; image++)
            for (y = 0; y < port->height; y++)
                for (channel = slice * lanes; channel < (slice + 1) * lanes && channel < port->channels; channel++) {
                    size_t plane = (size_t)image * (size_t)port->channels + (size_t)channel;
                    size_t row = (plane * (size_t)port->height + (size_t)y) * (size_t)port->width;
                    size_t at = row_start(port, image, channel, y);
                    good &= source ? encode_row(port, format, channel, source + row, net->staging, at)
                                   : decode_row(port, format, channel, result + row, net->staging, at);
                }
    }
    return good;
}

static void upload(glcnn *net, const glcnn_region *region, const void *texels) {
    const glcnn_gl_format *format = &glcnn_gl_formats[format_of(net, region)];
    const glcnn_rect *rect = &region->rect;
    glBindTexture(GL_TEXTURE_2D, net->textures[region->texture]);
    glTexSubImage2D(GL_TEXTURE_2D, 0, rect->x, rect->y, rect->width, rect->height, format->layout,
                    format->upload_type, texels);
}

static void download(glcnn *net, const glcnn_region *region) {
    const glcnn_gl_format *format = &glcnn_gl_formats[format_of(net, region)];
    const glcnn_rect *rect = &region->rect;
    glBindFramebuffer(GL_FRAMEBUFFER, net->framebuffers[region->framebuffer]);
    glReadPixels(rect->x, rect->y, rect->width, rect->height, format->layout, format->read_type, net->staging);
}

static const glcnn_port *input_of(const glcnn *net, int input) {
    return glcnn_usable(net) && input >= 0 && input < net->plan->input_count ? &net->plan->inputs[input] : NULL;
}

static const glcnn_port *output_of(const glcnn *net, int output) {
    return glcnn_usable(net) && output >= 0 && output < net->plan->output_count ? &net->plan->outputs[output] : NULL;
}

static glcnn_status misuse(glcnn *net, const char *function) {
    if (!glcnn_usable(net)) return GLCNN_BAD_ARGUMENT;
    return glcnn_fail(net, GLCNN_BAD_ARGUMENT, function, ": a bad argument, or not what this input or output takes");
}

glcnn_status glcnn_set_pixels(glcnn *net, int input, const unsigned char *pixels, int components, size_t stride) {
    const glcnn_port *port = input_of(net, input);
    glcnn_state state;
    int image, x, y;
    if (!port || port->encoding != GLCNN_PIXELS || !pixels || (components != 3 && components != 4) ||
        stride < (size_t)port->width * (size_t)components)
        return misuse(net, "glcnn_set_pixels");
    for (image = 0; image < port->batch; image++)
        for (y = 0; y < port->height; y++) {
            const unsigned char *from = pixels + ((size_t)image * (size_t)port->height + (size_t)y) * stride;
            unsigned char *to = (unsigned char *)net->staging + row_start(port, image, 0, y);
            for (x = 0; x < port->width; x++, from += components, to += 4) {
                to[0] = from[0];
                to[1] = from[1];
                to[2] = from[2];
                to[3] = 0;
            }
        }
    glcnn_enter(&state);
    upload(net, port->regions, net->staging);
    return glcnn_leave(net, &state, GLCNN_OK);
}

glcnn_status glcnn_set_floats(glcnn *net, int input, const float *values) {
    const glcnn_port *port = input_of(net, input);
    glcnn_status status = GLCNN_OK;
    glcnn_state state;
    int i;
    if (!port || port->encoding == GLCNN_PIXELS || !values) return misuse(net, "glcnn_set_floats");
    glcnn_enter(&state);
    for (i = 0; i < port->region_count && !status; i++) {
        const glcnn_region *region = &port->regions[i];
        size_t texels = (size_t)region->rect.width * (size_t)region->rect.height;
        memset(net->staging, 0, texels * glcnn_gl_formats[format_of(net, region)].texel_size);
        if (convert(net, port, i, values, NULL)) upload(net, region, net->staging);
        else status = glcnn_fail(net, GLCNN_NUMERIC, "not finite, or too large for the precision: input ", port->name);
    }
    return glcnn_leave(net, &state, status);
}

glcnn_status glcnn_set_texture(glcnn *net, int input, unsigned texture, const float *transform) {
    const glcnn_port *port = input_of(net, input);
    glcnn_state state;
    if (!port || (port->source != GLCNN_TEXTURE && port->source != GLCNN_CAMERA) || !texture)
        return misuse(net, "glcnn_set_texture");
    if (!net->framebuffers[net->plan->draws[port->first_draw].framebuffer])
        return glcnn_fail(net, GLCNN_UNSUPPORTED, "this GPU cannot draw floats into input ", port->name);
    glcnn_enter(&state);
    glBindTexture(port->source == GLCNN_CAMERA ? TEXTURE_EXTERNAL : GL_TEXTURE_2D, texture);
    glcnn_issue(net, port->first_draw, port->draw_count, transform);
    return glcnn_leave(net, &state, GLCNN_OK);
}

glcnn_status glcnn_set_nv21(glcnn *net, int input, const unsigned char *luma, const unsigned char *chroma,
                            int width, int height, const float *transform) {
    const glcnn_port *port = input_of(net, input);
    glcnn_status status;
    glcnn_state state;
    int plane;
    if (!port || port->source != GLCNN_NV21 || !luma || !chroma || width < 2 || height < 2 || (width | height) & 1)
        return misuse(net, "glcnn_set_nv21");
    glcnn_enter(&state);
    for (plane = 0; plane < 2; plane++) {
        GLenum layout = plane ? GL_LUMINANCE_ALPHA : GL_LUMINANCE;
        GLsizei wide = width >> plane, tall = height >> plane;
        glActiveTexture(GL_TEXTURE0 + (GLenum)plane);
        glBindTexture(GL_TEXTURE_2D, net->planes[plane]);
        if (width != net->plane_width || height != net->plane_height) {
            glcnn_set_filter(GL_TEXTURE_2D, plane ? GL_NEAREST : GL_LINEAR);
            glTexImage2D(GL_TEXTURE_2D, 0, (GLint)layout, wide, tall, 0, layout, GL_UNSIGNED_BYTE, NULL);
        }
        glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, wide, tall, layout, GL_UNSIGNED_BYTE, plane ? chroma : luma);
    }
    glcnn_issue(net, port->first_draw, port->draw_count, transform);
    status = glcnn_leave(net, &state, GLCNN_OK);
    net->plane_width = status ? 0 : width;
    net->plane_height = height;
    return status;
}

static glcnn_status read_checks(glcnn *net) {
    int i;
    for (i = 0; i < net->plan->check_count; i++) {
        const glcnn_check *check = &net->plan->checks[i];
        size_t texel = (size_t)check->region.rect.width * (size_t)check->region.rect.height;
        download(net, &check->region);
        while (texel--)
            if (((const unsigned char *)net->staging)[4 * texel])
                return glcnn_fail(net, GLCNN_NUMERIC, "overflow in layer ", check->layer);
    }
    net->checked = 1;
    return GLCNN_OK;
}

glcnn_status glcnn_read(glcnn *net, int output, float *values) {
    const glcnn_port *port = output_of(net, output);
    glcnn_status status;
    glcnn_state state;
    int i;
    if (!port || !values) return misuse(net, "glcnn_read");
    glcnn_enter(&state);
    status = net->checked ? GLCNN_OK : read_checks(net);
    for (i = 0; i < port->region_count && !status; i++) {
        download(net, &port->regions[i]);
        if (!convert(net, port, i, NULL, values)) status = glcnn_fail(net, GLCNN_NUMERIC, "not finite: output ", port->name);
    }
    return glcnn_leave(net, &state, status);
}

unsigned glcnn_output_texture(const glcnn *net, int output, int slice) {
    const glcnn_port *port = output_of(net, output);
    if (!port || slice < 0 || slice >= port->slice_count) return 0;
    return net->textures[port->regions[port->slices[slice].region].texture];
}
