/* The loader for devices with a file system. */
#include <stdio.h>
#include <stdlib.h>

#include "glcnn.h"

void *glcnn_from_folder(const void *folder, const char *path, size_t *size) {
    char name[4096];
    void *data = NULL;
    long length;
    FILE *file;
    if (snprintf(name, sizeof name, "%s/%s", (const char *)folder, path) >= (int)sizeof name) return NULL;
    file = fopen(name, "rb");
    if (!file) return NULL;
    if (fseek(file, 0, SEEK_END) == 0 && (length = ftell(file)) >= 0 && fseek(file, 0, SEEK_SET) == 0) {
        *size = (size_t)length;
        data = malloc(*size + 1);
        if (data && fread(data, 1, *size, file) != *size) {
            free(data);
            data = NULL;
        }
    }
    fclose(file);
    return data;
}
