import pytest

from glcnn import SkylineExtractor


@pytest.fixture(scope="session")
def extractor():
    with SkylineExtractor() as shared:
        yield shared
