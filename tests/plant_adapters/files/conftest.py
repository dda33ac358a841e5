import pytest

from plant_adapters.files import FileOptions, read_recording


@pytest.fixture
def read(tank, tmp_path):
    """Saves text or bytes as a file, and reads it for the worked example's profile."""

    def _read(content, profile=tank, name="readings.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(path, profile, FileOptions(**options))

    return _read


def samples(recording, tag):
    return [sample for scan in recording.scans() for sample in scan.samples if sample.tag == tag]
