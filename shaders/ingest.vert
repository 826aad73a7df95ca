// Maps the input port onto the application's texture, through a transform in Android's convention.
#if __VERSION__ == 100
attribute vec2 corner;
varying vec2 place;
#else
in vec2 corner;
out vec2 place;
#endif
uniform vec4 transform[4];

void main() {
    mat4 matrix = mat4(transform[0], transform[1], transform[2], transform[3]);
    place = (matrix * vec4(0.5 + 0.5 * corner.x, 0.5 - 0.5 * corner.y, 0.0, 1.0)).xy;
    gl_Position = vec4(corner, 0.0, 1.0);
}
