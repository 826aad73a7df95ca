/* Runs the sample on this GPU, compares it with the expected output, and times a frame.
 * With an argument, also writes the outputs to that file, as floats end to end. */
#define _POSIX_C_SOURCE 200112L
#include <GLES2/gl2.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "expected.h"
#include "headless.h"

#define MOST_FRAMES 50
#define TEXTURE_EXTERNAL 0x8D65
#define EGL_GL_TEXTURE_2D_IMAGE 0x30B1

static void **inputs;
static float **outputs;
static GLuint camera;

/* A weight that is slightly off hides inside any tolerance, so the files are compared too. */
static int files_are_intact(void) {
    size_t i, at, size = 0;
    int bit, intact = 1;
    for (i = 0; i < sizeof checksums / sizeof *checksums; i++) {
        unsigned char *data = (unsigned char *)glcnn_from_folder(".", checksums[i].path, &size);
        uint32_t crc = 0xffffffffu;
        for (at = 0; data && at < size; at++)
            for (crc ^= data[at], bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
        if (!data || (uint32_t)~crc != checksums[i].crc32) {
            printf("%s: changed since it was exported\n", checksums[i].path);
            intact = 0;
        }
        free(data);
    }
    return intact;
}

/* Stands in for a camera on its side: the sample, turned a quarter, in an external texture. */
static GLuint fake_camera(EGLDisplay display, const glcnn_port *port, const unsigned char *rgb) {
    typedef void *(*create_image)(EGLDisplay, EGLContext, EGLenum, EGLClientBuffer, const EGLint *);
    typedef void (*bind_image)(GLenum, void *);
    unsigned char *turned = (unsigned char *)calloc(glcnn_count(port) / 3, 4);
    GLuint textures[2];
    void *image = NULL;
    int x, y;
    if (!turned) die("out of memory", "");
    for (y = 0; y < port->height; y++)
        for (x = 0; x < port->width; x++)
            memcpy(turned + 4 * (x * port->height + port->height - 1 - y), rgb + 3 * (y * port->width + x), 3);
    glGenTextures(2, textures);
    glBindTexture(GL_TEXTURE_2D, textures[0]);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, port->height, port->width, 0, GL_RGBA, GL_UNSIGNED_BYTE, turned);
    free(turned);
    if (strstr(eglQueryString(display, EGL_EXTENSIONS), "EGL_KHR_gl_texture_2D_image"))
        image = ((create_image)eglGetProcAddress("eglCreateImageKHR"))(
            display, eglGetCurrentContext(), EGL_GL_TEXTURE_2D_IMAGE, (EGLClientBuffer)(uintptr_t)textures[0], NULL);
    printf("camera: %s\n", image ? "a turned frame, through an EGL image" : "NOT checked, as there are no EGL images");
    if (!image) return 0;
    glBindTexture(TEXTURE_EXTERNAL, textures[1]);
    ((bind_image)eglGetProcAddress("glEGLImageTargetTexture2DOES"))(TEXTURE_EXTERNAL, image);
    return textures[1];
}

static double frame(glcnn *net) {
    static const float upright[16] = {0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
    struct timespec start, end;
    int i;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (camera) require(net, glcnn_set_texture(net, 0, camera, upright));
    for (i = camera != 0; i < GLCNN_MODEL.input_count; i++) feed(net, i, inputs[i]);
    require(net, glcnn_run(net));
    for (i = 0; i < GLCNN_MODEL.output_count; i++) require(net, glcnn_read(net, i, outputs[i]));
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6;
}

static int matches(int output) {
    const glcnn_port *port = &GLCNN_MODEL.outputs[output];
    size_t count = glcnn_count(port), plane = (size_t)port->height * (size_t)port->width, i;
    float *expected = (float *)load_sample("expected", output, count * sizeof(float));
    double error = 0, energy = 1e-12, counted = 0, agreeing = 0, share;
    int indexed = tolerances[output].agreement > 0;
    for (i = 0; i < count; i++) {
        double difference = (double)outputs[output][i] - expected[i];
        if (indexed && i / plane % 2 == 1) {
            if (expected[i - plane] < tolerances[output].least_score) continue;
            counted++;
            agreeing += fabs(difference) <= tolerances[output].slack;
        } else {
            error += difference * difference;
            energy += (double)expected[i] * expected[i];
        }
    }
    free(expected);
    error = sqrt(error / energy);
    share = counted ? agreeing / counted : 1;
    printf("output %d: relative error %.2g (at most %.2g)", output, error, tolerances[output].error);
    if (indexed)
        printf(", %.1f%% of %.0f indices agree (at least %.1f%%)", 100 * share, counted, 100 * tolerances[output].agreement);
    printf("\n");
    return error <= tolerances[output].error && share >= tolerances[output].agreement;
}

static void save(const char *path) {
    FILE *file = fopen(path, "wb");
    int i;
    if (!file) die("cannot write ", path);
    for (i = 0; i < GLCNN_MODEL.output_count; i++) fwrite(outputs[i], sizeof(float), glcnn_count(&GLCNN_MODEL.outputs[i]), file);
    if (ferror(file) | fclose(file)) die("cannot write ", path);
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv) {
    const glcnn_plan *plan = &GLCNN_MODEL;
    EGLDisplay display = open_context();
    double times[MOST_FRAMES], spent = 0;
    int i, frames, passed;
    glcnn_status status;
    glcnn *net;
    printf("%s, %s\n", (const char *)glGetString(GL_RENDERER), (const char *)glGetString(GL_VERSION));
    passed = files_are_intact();
    status = glcnn_create(plan, glcnn_from_folder, ".", &net);
    require(net, status);
    inputs = (void **)calloc((size_t)plan->input_count, sizeof *inputs);
    outputs = (float **)calloc((size_t)plan->output_count, sizeof *outputs);
    if (!inputs || !outputs) die("out of memory", "");
    for (i = 0; i < plan->input_count; i++) inputs[i] = load_sample("input", i, input_size(i));
    for (i = 0; i < plan->output_count; i++) outputs[i] = new_output(i);
    if (plan->inputs->source == GLCNN_CAMERA) camera = fake_camera(display, plan->inputs, (unsigned char *)inputs[0]);

    frame(net); /* drivers finish compiling at the first draw */
    for (frames = 0; frames < MOST_FRAMES && (frames < 3 || spent < 1000); frames++) spent += times[frames] = frame(net);
    qsort(times, (size_t)frames, sizeof *times, ascending);
    for (i = 0; i < plan->output_count; i++) passed &= matches(i);
    printf("%.2f ms per frame (median of %d, with upload and readback)\n", times[frames / 2], frames);
    if (argc > 1) save(argv[1]);
    puts(passed ? "PASS" : "FAIL");

    for (i = 0; i < plan->input_count; i++) free(inputs[i]);
    for (i = 0; i < plan->output_count; i++) free(outputs[i]);
    free(inputs);
    free(outputs);
    glcnn_destroy(net);
    close_context();
    return !passed;
}
