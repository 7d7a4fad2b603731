import pytest
from hypothesis import HealthCheck, settings

from support import Files

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=200)
settings.load_profile("seeded")


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
