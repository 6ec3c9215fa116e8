"""The Python package that the build has made. Without one, the tests that import this skip."""

import pytest

tare = pytest.importorskip("tare", reason="a build with sanitizers has no Python package")
