"""Models that others have published. They are fetched into the hub's cache, and never stored."""

from pathlib import Path

import pytest


def fetch(repository, name):
    """The path of a file from Hugging Face. The test is skipped if the hub cannot give it."""
    hub = pytest.importorskip("huggingface_hub", reason="`make models` installs the hub's client")
    try:
        return Path(hub.hf_hub_download(repository, name))
    except (hub.errors.HfHubHTTPError, hub.errors.LocalEntryNotFoundError) as error:
        pytest.skip(f"{repository}/{name} cannot be fetched: {error}")
