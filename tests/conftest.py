import pytest
from hypothesis import HealthCheck, settings

from support import Files, validating_each_instant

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


@pytest.fixture(autouse=True)
def validate_in_property_tests(request):
    if request.node.get_closest_marker("hypothesis") or request.path.stem == "test_properties":
        with validating_each_instant():
            yield
    else:
        yield


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
