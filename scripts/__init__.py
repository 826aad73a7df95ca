"""Checks that take longer than a test or need more than Python. Run each as `python -m scripts.NAME`."""
