"""GLSL templates, one file a kernel family."""
