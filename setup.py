"""Only here because pyproject.toml cannot both discover packages and add one from another folder."""

from setuptools import find_namespace_packages, setup

setup(packages=[*find_namespace_packages(include=["glcnn", "glcnn.*"]), "glcnn.shaders"])
