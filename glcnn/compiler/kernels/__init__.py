"""One module a kernel family. Each turns a Task into passes."""
