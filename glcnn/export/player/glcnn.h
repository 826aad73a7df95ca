/* The glcnn player: replays an exported plan in the caller's OpenGL ES context. MIT licence.
 *
 * Make every call with the context current that glcnn_create saw. For each frame, set every input, call
 * glcnn_run, then read the outputs or sample their textures. Only glcnn_create allocates.
 *
 * GL state
 *   Restored: framebuffer, viewport, scissor, colour mask, program, active texture unit, array buffer, pixel
 *     alignments, and the switches for blending, culling, depth, dither, scissor and stencil. With GLCNN_ES3,
 *     also the vertex array, pixel buffers, row lengths and skips, and rasteriser discard.
 *   Changed: the textures bound to the first plan->unit_count units; with GLCNN_ES3 their sampler objects, and
 *     without it vertex attribute 0 and the clear colour. Pending GL errors are cleared.
 *   Without GLCNN_ES3 in an ES 3 context, unbind your vertex array, pixel buffers and sampler objects first.
 */
#ifndef GLCNN_H
#define GLCNN_H

#include <stddef.h>

#include "glcnn_plan.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct glcnn glcnn;

typedef enum {
    GLCNN_OK = 0,
    GLCNN_BAD_ARGUMENT, /* a null pointer, an index out of range, or an input that this plan does not take */
    GLCNN_BAD_FILE,     /* a file of the bundle is missing, or has the wrong size */
    GLCNN_NO_MEMORY,    /* on the host or on the GPU */
    GLCNN_UNSUPPORTED,  /* the driver refused a program or a texture: the plan is for a stronger GPU */
    GLCNN_GL_ERROR,
    GLCNN_CONTEXT_LOST, /* call glcnn_abandon, make a new context, and call glcnn_create again */
    GLCNN_NUMERIC       /* an input or a result is not finite, or a layer overflowed */
} glcnn_status;

/* Returns a file of the bundle in memory from malloc, which the player frees, or NULL. */
typedef void *(*glcnn_loader)(const void *user, const char *path, size_t *size);

void *glcnn_from_folder(const void *folder, const char *path, size_t *size); /* glcnn_files.c */
void *glcnn_compiled_in(const void *files, const char *path, size_t *size);  /* takes GLCNN_MODEL_FILES */

/* Compiles the programs and makes the textures. Pass *net to glcnn_destroy even after a failure, which
 * glcnn_message explains. It is NULL only if the first allocation fails. */
glcnn_status glcnn_create(const glcnn_plan *plan, glcnn_loader load, const void *user, glcnn **net);
void glcnn_destroy(glcnn *net);
/* Frees the host's memory and calls no GL function, for when the context is gone. */
void glcnn_abandon(glcnn *net);
/* Why the last failed call failed. */
const char *glcnn_message(const glcnn *net);

/* For a GLCNN_PIXELS input: rows from the top, `stride` bytes apart, of RGB (components 3) or RGBA (4). */
glcnn_status glcnn_set_pixels(glcnn *net, int input, const unsigned char *pixels, int components, size_t stride);
/* For any other input: batch x channels x height x width. Fixed point clips to the calibrated range. */
glcnn_status glcnn_set_floats(glcnn *net, int input, const float *values);
/* A GL_TEXTURE_2D, or a GL_TEXTURE_EXTERNAL_OES if the input's source is GLCNN_CAMERA. It is sampled with its
 * own filter, so it must be complete, and is stretched over the input. `transform` is the matrix of Android's
 * SurfaceTexture.getTransformMatrix, or NULL for a texture whose first row is the top of the picture. */
glcnn_status glcnn_set_texture(glcnn *net, int input, unsigned texture, const float *transform);
/* For the source GLCNN_NV21: a plane of luma, and a half-size plane of V and U pairs, without row padding.
 * Full-range BT.601. `transform` is as above, and can turn a sensor's frame upright. */
glcnn_status glcnn_set_nv21(glcnn *net, int input, const unsigned char *luma, const unsigned char *chroma,
                            int width, int height, const float *transform);

/* Issues the draws, and does not wait for them. */
glcnn_status glcnn_run(glcnn *net);

/* Waits, and writes glcnn_count(&plan->outputs[output]) floats: batch x channels x height x width. */
glcnn_status glcnn_read(glcnn *net, int output, float *values);
/* The texture that holds one slice of an output until the next input is set, or 0. The slice's place and
 * encoding are in plan->outputs[output]. */
unsigned glcnn_output_texture(const glcnn *net, int output, int slice);

size_t glcnn_count(const glcnn_port *port);

#ifdef __cplusplus
}
#endif
#endif
