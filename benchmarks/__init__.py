"""glcnn beside other engines on the same GL driver: `python -m benchmarks --help`."""
